# The sizes that the papers used.
name: paper
seeds: 5
