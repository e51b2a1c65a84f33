# For chain: source chains are short enough to solve easily. Held-out ones have env.length states.
name: short_sources
source:
  length: {fixed: 10}
