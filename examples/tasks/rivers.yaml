name: rivers
n_source: 4
n_heldout: 5  # in each held-out set
vary:
  kwargs.width: {integers: [10, 14]}
  kwargs.dock: {choice: [3, 7, 11]}
  attributes.current: {uniform: [0.0, 0.3]}
heldout:
  similar: {}
  wide:
    kwargs.width: {each: [20, 22, 24, 26, 28]}
  rough:
    attributes.current: {uniform: [0.35, 0.5]}
    wrappers.0.kwargs.chance: {fixed: 0.2}
