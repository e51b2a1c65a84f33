# What reproduce.py runs, and the prose of docs/results.md. Measured numbers come from the runs, never from here.
introduction: |
  # Results

  This page reproduces the experiments of F. M. Garcia, *Improving Reinforcement Learning Techniques by Leveraging Prior Experience* (2020), "the dissertation", and of his earlier paper on macros, "the macro paper".
  Each section is one preset: what it runs, its measured values beside any published ones, and a verdict on each claim. Figure, table, equation and algorithm numbers are the dissertation's.
  [Concepts](concepts.md) defines task, lifetime, prior, arm and regret. The arm `none` is the learner without a prior, and "primitives" are the environment's own actions.

  `make reproduce` runs the presets and writes this page from their [summaries](results/); edit its prose in [`scripts/reproduce.yaml`](../scripts/reproduce.yaml). `ARGS="fig_3_7 table_4_1"` picks presets.

  - A preset runs at the `paper` budget if that takes under an hour on two cores, and otherwise at `small`. Seeds count from 0.
  - The leaderboard, `without_experience` and `macro_paper_dragon_age` need the [Dragon Age maps](grids.md#dragon-age-maps).
  - Results are on held-out tasks, unless a preset says otherwise. A [verdict](reports.md#presets) comes from a 95% interval over seeds and tasks.
  - The run time is the sum of the wall times of all the jobs' stages, mostly with one worker each, on cores that other work shared.
    Two cores take about half of it. The leaderboard, `without_experience`, the `_causes` presets and the advisor's presets (`fig_5_3`, `fig_5_6` and `table_5_1`) ran on an AMD Zen 5, and the others on a slower Zen 3.
  - `without_experience` and the `_causes` presets test our own explanations, and not the papers' claims. An explanation that says *probably* was not tested separately.
  - Networks round differently on other processors and versions, so their numbers repeat only within their intervals.

  **The statistics on this page are those of release 0.1.0, not the [current ones](metrics.md#statistics).** The means do not depend on that. `make reproduce` recomputes the rest.

  - Each ± and each band is a standard error over tasks. It treats tasks that share a prior as independent, so it understates the uncertainty wherever priors differ between seeds.
  - Each interval is symmetric, from resampling seeds and then tasks. That counts task variance twice, which makes it 1.3 to 1.4 times too wide where seeds have no effect. It has no correction for skew.
  - The intervals of `auto minus the best published`, and of the differences in `without_experience`, treat the baseline's regret as exact. They show correctly whether a difference excludes 0, but not its range.
  - Only `fig_4_5` and `fig_4_8` were examined for whether anything learned.

  Most gains that the papers report are too small, or vary too much with the source tasks, for these seeds to confirm them.
presets:
  leaderboard:
    overview: false
    discussion: |
      **The baselines are only lightly tuned.** Every arm tries three values of one setting, and on the grids `none` is insensitive to that setting. On pole balancing the baseline is REINFORCE, with a regret of about 26.
      The default learner, PPO, has 14.6 with no prior, so fractions of its regret would be about 1.8 times as large.

      Macros that repeat one action until the state stops changing give most of the gain on the grids and the animat, and on the grids [they need no source task](#without_experience). On pole balancing one policy suits nearly all tasks, so starting from it, or having it as an option, beats every
      explorer. On the chain and the scrambled mazes, `auto` kept no prior with any seed. Choosing well is costly: `auto` takes far longer to pay off than the method that it picks.
      `macros` needs action values and `maml` a policy, so each is absent under the other kind of learner. To keep within an hour, the animat lacks `option_critic`, the four rooms lack `pooled` as an
      explorer, and the other tabular families lack some options and explorers. The mountain car has no known best return, and so no regret.
    figures:
      dragon_age-curves: Dragon Age maps. `auto` lies under `macros_search`, which it chose.
      animat-curves: The animat.
  without_experience:
    discussion: |
      On these families, a fixed set of macros that repeat one action (`repeats`) gives all or nearly all of the search's gain. In the four rooms, it is exactly the set that the search selects. So all that the source tasks reveal there is that
      long repeats suit the family, and how long they should be. The same search rejects them on the scrambled mazes.
  fig_3_1:
    discussion: Skills that cross the grid carry the agent to its edges. That helps or harms according to where the goal is.
    figures:
      gridworld_env_goal_5_0-curves: "Figure 3.1, with the goal at the top."
      gridworld_env_goal_5_5-curves: "Figure 3.1, with the goal in the centre."
      gridworld_env_goal_5_5-visits: Figure 3.2.
  fig_3_5:
    discussion: |
      Pruning matters, since every added macro has a value to learn in every state. But the U-value, the expected action value by which `macros` ranks its candidates, measures how little a macro loses once a task is solved, and not how
      fast it is learned, which is probably why ranking by it does little. The diverse set only matches a learner that was tuned to do well without macros.
    figures:
      curves: Figure 3.5.
  fig_3_7:
    discussion: The gain is real for a learner whose values start at 0. Starting higher makes it explore, which does far more than macros do.
    figures:
      curves: Figure 3.7.
  fig_3_8:
    discussion: |
      Macros win on about half of the tasks and lose heavily on a few, so the mean is uncertain. They are short, which is probably why random choices get little further with them.
      [The next preset](#fig_3_8_causes) tests the causes.
    figures:
      end_states: Figure 3.4.
      curves: Figure 3.8.
      random_paths: Figure 3.9.
  fig_3_8_causes:
    discussion: |
      The selection of `macros` is better than random macros, but six source tasks are too few for it to beat a tuned learner. With more, it does. Plain repeats do far better still, with no source task, and
      stopping them at walls adds only a little. Option-critic's loss does not come from too few source tasks. Its cause is not known.
  table_3_1:
    discussion: |
      Macros help nowhere, and on the lander they harm. Our DQN learns a macro's value only when that macro runs. On the animat it learns within tens of episodes, and
      the few macros are hardly ever chosen among 256 actions. On the maze it leaves some tasks unsolved, and most source policies are far from optimal. [The next preset](#table_3_1_causes) tests these causes.
    figures:
      gridworld-curves: Figure 3.10.
  table_3_1_causes:
    overview: false
    discussion: |
      On the maze, option-critic wins because it has a table: a table with no prior does better still. DQN varies too much there to show whether better source policies matter. On the lander, the harm comes
      from the greedy policy's choosing among many macros. Keeping few, or only exploring with them, removes most of it but gives no gain, and the chosen macros do no better than random ones.
  macro_paper_dragon_age:
    discussion: |
      Both compression methods, Huffman and LZW, beat `none` on most maps, but a few large maps dominate the mean and its variance. Our codebooks are larger than the paper's, which does not give its penalty.
    figures:
      prior_macros_huffman: "Huffman's macros with the first seed, as in Table 1 of the macro paper."
      curves: Mean learning curves.
      single_tasks: Learning curves on single maps.
  macro_paper_mountain_car:
    discussion: LZW keeps many more phrases than the paper's did, most of them probably too rare to matter. Its gain is within the variation over seeds.
    figures:
      curves: Mean learning curves.
      single_tasks: Learning curves on single cars.
  table_4_1:
    overview: false
    discussion: |
      The option objective (4.2) combines the probability of a demonstration, Pr(h), with its expected number of option terminations. Those terminations are conditioned on the history so far (filtering), so Monte Carlo over whole trajectories (smoothing) estimates another number. Each agrees with its own exact value.
  fig_4_2:
    discussion: |
      A demonstration's probability is so small that the objective as printed in the dissertation (the arm `printed`) has no gradient towards fitting it. Its options never terminate, and it loses to `none` on nearly every
      task, by amounts that vary too much for a verdict. Trained by likelihood, options fit the demonstrations, but six tasks show them only some of the directions that new
      tasks need. [`options_mdl`](beyond.md#options_mdl) gains once it has more demonstrations. Eigenoptions cover all directions without a demonstration. Every arm but the printed ones
      ends near the best policy, so final returns hardly differ.
    figures:
      four_rooms_env_size_40-training_options: Figure 4.1.
      four_rooms_env_size_13-curves: "Figure 4.2, in the small rooms."
      four_rooms_env_size_40-curves: "Figure 4.2, in the large rooms."
      four_rooms_env_size_40-options_on_the_map: Figure 4.3.
  option_baselines:
    overview: false
    discussion: |
      With few eigenoptions, the time that a random walk takes varies too much from task to task for a verdict. The flat actor-critic has its authors' rates, and may do
      better when it is tuned.
  fig_4_5:
    budget: small
    launcher: basic
    discussion: |
      A lifetime at this budget is too short for anything to learn to play. The run shows that every stage works, and nothing about the dissertation's claims.
    figures:
      curves: Figure 4.5.
      prior_options: Figure 4.6.
  fig_4_8:
    budget: small
    launcher: basic
    discussion: As on Breakout, nothing has learned to play. The gains are those of how options move before anything is learned, so the claims get no verdict.
    figures:
      curves: Figure 4.8.
      prior_options: Figure 4.9.
  a3c_breakout:
    launcher: basic
    discussion: This is one run, on a validation task. The two arms have lifetimes of different lengths, so they stand in separate rows.
    figures:
      breakout_validation_eval_episodes_4000-curves_by_step: A3C's return, by step.
  fig_5_3:
    discussion: |
      An advisor is an exploration policy that is meta-learned on source tasks. Our totals are far above the published ones because our REINFORCE learns to balance within a lifetime, which leaves an advisor less to gain. One linear policy balances nearly
      all of these carts, and the advisor finds it. So it does not fall short when it acts alone, and a pooled policy explores as well. The lifetime objective
      needs [a low enough `episode_lambda`](advisor.md#advisor): at 0.98 and at 1, it failed on validation tasks.
    figures:
      meta_training_lifetime: Figure 5.3.
      early_and_late_lifetime: Figure 5.4.
      advisor_alone_lifetime: Figure 5.5.
      curves: Learning on held-out tasks.
  fig_5_6:
    discussion: |
      The advisor beats uniform exploration on most tasks and with most seeds, chiefly in the first episodes. But with a few seeds, agents under it never find some goals, and that cancels
      the gain in the mean. When it observes its position, or when its biases are trained, it learns to head for the four source goals. Neither explorer beats `none`, which learns
      within tens of episodes, while the dissertation's exploration schedule leaves most actions to the explorer for over a hundred. [The next preset](#fig_5_6_causes) tests both causes. What does help here is [searched macros](#leaderboard).
    figures:
      early_and_late_advisor: Figure 5.6.
      null_actions_advisor: Figure 5.7.
      advisor_alone_advisor: Figure 5.8.
  fig_5_6_causes:
    discussion: |
      The schedule accounts for nearly all that uniform exploration loses to `none`, but not for what the advisor loses. More source tasks raise the advisor's mean, within the noise. No explorer
      here beats the learner's own exploration, so there is probably little for one to add.
  table_5_1:
    budget: small
    discussion: |
      The dissertation's learners had hardly learned after a lifetime, so any help showed in the last episodes. Ours solve both kinds of pole balancing alone, which leaves nothing to gain
      there. An explorer goes on taking at least 10% of the actions, and at this budget far more, which is [probably why](#table_5_1_causes) final returns with the advisor are often lower. Three seeds
      decide little else, except that on both MuJoCo bodies the `pooled` initialization learns faster than MAML's.
  table_5_1_causes:
    budget: small
    discussion: |
      An advisor whose fraction of the actions decays quickly (`brief`) ends near PPO alone in all three families, although three seeds are too few for a verdict. On the ant, the advisor is far better than the uniform exploration that it replaces.
      PPO's own exploration is better still.
  fig_5_12:
    discussion: |
      Lifetimes that never reach the threshold count with all their episodes. The advisor starts at random and is updated after each episode, so on the first cars it is no
      worse than random exploration. A pretrained driver needs little exploring, and an explorer probably just steers it out of its lane, so `none` does best.
    figures:
      halves: Figure 5.12.
