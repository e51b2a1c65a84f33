# Keys of the built-in classes that cannot affect a run under a condition. Setting one there is an error,
# unless the rule has `unused_because`: then the key is logged as unused, with that reason.
# A condition has the syntax of `when:`, and may also test learner.*, method.*, source.* and eval.* keys.
# What depends only on one class and on the task's spaces is in that class's `find_inactive_settings`.
rules:
  # Learner keys for a kind of prior that the method does not make
  - when: learner=q_learning method=options|options_mdl|random_options|eigenoptions|ez_greedy|uniform|advisor|pooled|fine_tune
    keys: [learner.macro_updates]
  - when: learner=q_learning method=macros|macros_*|random_macros|given_macros|ez_greedy|uniform|advisor|pooled|fine_tune
    keys: [learner.option_updates]
  - when: learner=q_learning|dqn|dpg|sac method=ez_greedy|uniform|advisor|pooled|fine_tune
    keys: [learner.greedy_skills, learner.intra_option]
  - when: learner=ppo|reinforce|a3c|sb3 method=uniform|advisor|pooled|fine_tune|maml
    keys: [learner.epsilon]

  # Source training
  - when: method=advisor|pooled|fine_tune|option_critic|maml|eigenoptions protocol=transfer
    keys: [source.solver, source.learner, source.stop_after, source.demonstrations]
    unused_because: the method does not solve each source task or record demonstrations
  - when: method=maml|eigenoptions protocol=transfer
    keys: [source.episodes]
    unused_because: the method takes a source budget only as source.steps
  - when: method=advisor|pooled|fine_tune|option_critic method.episodes=[1-9]* protocol=transfer
    keys: [source.episodes, source.steps]
    unused_because: method.episodes replaces the source budget
  - when: method=macros|macros_*|options|options_mdl source.solver=exact
    keys: [source.episodes, source.steps, source.stop_after, source.learner.step_size,
           source.learner.learning_rate, source.learner.epsilon, source.learner.initial_value]

  - when: method=model protocol=transfer
    keys: [source.solver, source.learner, source.stop_after, source.demonstrations]
    unused_because: the method explores each source task with its own planner
  - when: method=model method.episodes=[1-9]* protocol=transfer
    keys: [source.episodes, source.steps]
    unused_because: method.episodes replaces the source budget
  - when: method=max_q_init protocol=transfer
    keys: [source.demonstrations]
    unused_because: the method records no demonstrations

  # Methods
  - when: method=advisor method.algorithm=reinforce protocol=transfer
    keys: [method.gae_lambda, method.epochs]
  - when: method=maml source.steps=[1-9]*
    keys: [method.iterations]
  - when: method=eigenoptions source.steps=[1-9]*
    keys: [method.transitions]
  - when: method=pooled method.use=start
    keys: [method.initial_epsilon, method.decay, method.min_epsilon, method.weighted]
  - when: method=option_critic method.tabular=true
    keys: &network_keys [method.net_arch, method.learning_rate, method.n_steps, method.reward_scale]
  - when: method=option_critic method.tabular=false
    keys: &table_keys [method.critic_learning_rate, method.policy_learning_rate,
                       method.termination_learning_rate, method.baseline, method.min_initial_probability,
                       method.initial_value]
  - when: method=option_critic method.tabular=null learner=q_learning
    keys: *network_keys
  - when: method=option_critic method.tabular=null learner=dqn|ppo|reinforce|a3c
    keys: *table_keys
