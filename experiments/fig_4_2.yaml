title: "Figures 4.1, 4.2 and 4.3: the four rooms"
description: >-
  Options from six demonstrations, on 24 held-out tasks, in the dissertation's 40 x 40 rooms and in the classic
  13 x 13. `printed` follows the text: objective (4.2), 50 epochs, and no rising termination. `options`
  has the per-step likelihood and the rise. Every method's settings were tuned on the large rooms.
shared: {env: four_rooms}
conditions: [{env.size: 40}, {env.size: 13}]
arms:
  - {method: none}
  - {method: random_options}
  - {arm: options, method: options}
  - {arm: "options, no KL", method: options, method.kl_weight: 0}
  - &text {arm: printed, method: options, method.objective: printed, method.epochs: 50,
           method.termination_increment: 0}
  - {<<: *text, arm: "printed, no KL", method.kl_weight: 0}
  - {method: eigenoptions}
  - {method: option_critic}
figures: [options_on_the_map]
published:
  - {label: "Options kept, as printed", where: &large {env.size: 40}, arm: printed, quantity: skills, value: 4}
  - {label: "Options kept, by likelihood", where: *large, arm: options, quantity: skills, value: 4}
claims:
  - {text: Options trained as printed learn faster than primitives., where: *large, arm: printed, beats: none}
  - {text: Learned options learn faster than primitives., where: *large, arm: options, beats: none}
  - {text: Learned options beat untrained ones., where: *large, arm: options, beats: random_options}
  - {text: Learned options beat eigenoptions., where: *large, arm: options, beats: eigenoptions}
  - {text: Learned options beat option-critic., where: *large, arm: options, beats: option_critic}
  - {text: The KL term helps., where: *large, arm: options, beats: "options, no KL"}
  - {text: Eigenoptions end short of the policy that learned options reach., where: *large, arm: options,
     beats: eigenoptions, metric: final_return}
  - {text: Option-critic ends short of it too., where: *large, arm: options, beats: option_critic,
     metric: final_return}
  - {text: "In the small rooms, learned options and eigenoptions are within 2 of each other.",
     where: &small {env.size: 13}, arm: options, beats: eigenoptions, between: [-2, 2]}
  - {text: "In the small rooms, learned options and option-critic are within 2 of each other.",
     where: *small, arm: options, beats: option_critic, between: [-2, 2]}
