def test_leaderboard_reports_regret_share_cost_and_payoff(command):
    methods = "method=macros_search,ez_greedy"
    command("experiments=leaderboard", "env=four_rooms", methods, "budget=small", "out=sweep")
    table = (command.cwd / "sweep" / "report" / "table.md").read_text().partition("paid off after")[2]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:4]]
    name, regret_share, _, source_steps, payoff = rows[0]
    assert name == "macros_search"
    assert float(regret_share) < 0.5 < float(rows[1][1])
    assert 10 < int(payoff.split()[0].replace(",", "")) < int(source_steps.replace(",", "")) / 10_000
