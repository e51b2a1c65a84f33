defaults: [gymnasium]
name: ferry
id: ferry:Ferry-v0
wrappers:
  - {name: "ferry:LooseRudder", kwargs: {chance: 0.05}}
suggests:
  eval: {episodes: 400}
