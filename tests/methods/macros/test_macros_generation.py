from headstart.methods.macros.generation import generate_candidates


def test_generate_candidates_matches_manual_lz78_parse():
    # 00 | 01 | 001 | 1, and then from an empty phrase 10 | 0
    candidates = generate_candidates([[0, 0, 0, 1, 0, 0, 1, 1], [1, 0, 0]], 2)
    assert candidates == [(0, 0), (0, 1), (0, 0, 1), (1, 0)]
