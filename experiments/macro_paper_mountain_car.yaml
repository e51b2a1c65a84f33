title: "The macro paper: mountain car"
description: Continuous macros by DTW clustering, with DPG on six source tasks and eight held out.
shared: {env: mountain_car, learner: dpg}
arms:
  - {method: none}
  - {method: random_macros}
  - {method: macros_huffman}
  - {method: macros_lzw}
figures: [single_tasks]
published:
  - {label: "Huffman: macros", arm: macros_huffman, quantity: skills, value: 7}
  - {label: "Huffman: their length", arm: macros_huffman, quantity: macro_length, value: 5}
  - {label: "LZW: macros", arm: macros_lzw, quantity: skills, value: 16}
  - {label: "LZW: the shortest", arm: macros_lzw, quantity: macro_length min, value: 2}
  - {label: "LZW: the longest", arm: macros_lzw, quantity: macro_length max, value: 9}
claims:
  - {text: Huffman macros learn faster than primitives., arm: macros_huffman, beats: none}
  - {text: LZW macros learn faster than primitives., arm: macros_lzw, beats: none}
  - {text: Huffman macros learn faster than random ones., arm: macros_huffman, beats: random_macros}
  - {text: LZW macros learn faster than random ones., arm: macros_lzw, beats: random_macros}
  - {text: Random macros are worse than none., arm: none, beats: random_macros}
