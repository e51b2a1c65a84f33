title: "The macro paper: Dragon Age"
description: Its Table 1, mean curves and single-task curves, with twenty source maps and ten held out.
shared: {env: dragon_age}
arms:
  - {method: none}
  - {method: random_macros}
  - {method: macros_huffman}
  - {method: macros_lzw}
figures: [single_tasks]
published:
  - {label: "Huffman: macros", arm: macros_huffman, quantity: skills, value: 11}
  - {label: "Huffman: their length", arm: macros_huffman, quantity: macro_length, value: 3}
  - {label: "Huffman: rrr", arm: macros_huffman, quantity: probability rrr, value: 0.19}
  - {label: "Huffman: ddd", arm: macros_huffman, quantity: probability ddd, value: 0.19}
  - {label: "Huffman: uuu", arm: macros_huffman, quantity: probability uuu, value: 0.11}
  - {label: "Huffman: lll", arm: macros_huffman, quantity: probability lll, value: 0.09}
  - {label: "LZW: bits", arm: macros_lzw, quantity: detail longest_codeword, value: 4}
  - {label: "LZW: d", arm: macros_lzw, quantity: probability d, value: 0.11}
  - {label: "LZW: u", arm: macros_lzw, quantity: probability u, value: 0.07}
  - {label: "LZW: rr", arm: macros_lzw, quantity: probability rr, value: 0.05}
  - {label: "LZW: ddd", arm: macros_lzw, quantity: probability ddd, value: 0.03}
claims:
  - {text: Huffman's four leading macros are straight runs., arm: macros_huffman, quantity: straight_leaders 4,
     between: [3, 5]}
  - {text: Huffman macros learn faster than primitives., arm: macros_huffman, beats: none}
  - {text: LZW macros learn faster than primitives., arm: macros_lzw, beats: none}
  - {text: Huffman macros learn faster than random ones., arm: macros_huffman, beats: random_macros}
  - {text: LZW macros learn faster than random ones., arm: macros_lzw, beats: random_macros}
