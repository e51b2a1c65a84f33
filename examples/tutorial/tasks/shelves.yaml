name: shelves
n_source: 3
n_heldout: 3
vary:
  kwargs.aisle: {integers: [7, 11]}
  kwargs.bay: {integers: [7, 11]}
