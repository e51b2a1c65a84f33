defaults: [breakout]
_target_: headstart.Amidar
suggests:
  when:
    budget=small:
      source: {episodes: 8, demonstrations: 2}
      eval: {episodes: 5}
