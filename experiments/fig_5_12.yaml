title: "Figure 5.12: fine-tuning a driver, with an advisor that learns along"
description: >-
  One policy is pretrained from pixels on one car, and then fine-tuned on each of eight others until it keeps
  its lane for 1,000 steps. The advisor starts untrained and learns from car to car. The dissertation's "no advisor" is
  random exploration, here `uniform`. Our simulator stands in for the Donkey Car's, so compare orderings only.
  The paper budget takes under half an hour on one core.
shared: {env: driving}
arms:
  - {arm: none, method: none}
  - {arm: uniform, method: uniform}
  - {arm: advisor, method: advisor}
figures: [halves]
published:
  - {label: "First half: no advisor", arm: uniform, quantity: episodes_in_half first, value: 12}
  - {label: "First half: advisor", arm: advisor, quantity: episodes_in_half first, value: 42}
  - {label: "Second half: no advisor", arm: uniform, quantity: episodes_in_half second, value: 18}
  - {label: "Second half: advisor", arm: advisor, quantity: episodes_in_half second, value: 5}
claims:
  - {text: "On the first cars, the advisor takes more episodes than random exploration.", arm: advisor,
     beats: uniform, quantity: episodes_in_half first}
  - {text: "On the later cars, it takes fewer.", arm: uniform, beats: advisor, quantity: episodes_in_half second}
  - {text: It beats fine-tuning with no explorer (not claimed in the dissertation)., arm: advisor, beats: none,
     metric: episodes_to_threshold}
