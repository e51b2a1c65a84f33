# Any registered environment: env.id=FrozenLake-v1, or env.id=module:Id.
# Its spaces decide the learner and the method.
_target_: headstart.Gymnasium
suggests:
  tasks: {n_source: 4, n_heldout: 10}
  source: {steps: 200000}
  eval: {steps: 200000, test_episodes: 5}
  when:
    learner=q_learning:
      learner: {step_size: 0.3, epsilon: 0.02, initial_value: 1}
      source: {steps: 100000}
      tuning:
        learner: {initial_value: [-10, 0, 1, 10]}
    env.id=FrozenLake*|CliffWalking*|Taxi*|Blackjack*:
      eval: {steps: 50000}
    learner=sac:
      learner: {net_arch: [64, 64], batch_size: 128, learning_rate: 0.001}
    learner=dqn:
      learner: {scaling: running, huber_delta: null, reward_scale: 0.1, train_freq: 2}
    # One small reward at the end, which must stand out from the network's errors.
    env.id=*MiniGrid-* learner=dqn:
      learner: {gamma: 0.9, reward_scale: 10}
      tuning:
        learner: {reward_scale: [1, 10]}
    # These have budgets of their own, method.iterations and method.transitions, which source.steps replaces.
    method=maml|eigenoptions:
      source: {episodes: 500}
    budget=small:
      tasks: {n_source: 3}
