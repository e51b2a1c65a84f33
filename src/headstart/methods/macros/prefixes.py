"""A fold over macros that processes each common prefix once."""

from collections.abc import Callable, Sequence

from headstart.priors.skills.macros import Macro


def fold_macros[State, Result](
    macros: Sequence[Macro],
    initial_state: State,
    apply_action: Callable[[State, int], State],
    get_result: Callable[[State], Result],
) -> list[Result]:
    """For each macro, apply its actions to `initial_state` in order, and return `get_result` of the end."""
    results = {}
    previous_macro: Macro = ()
    states = [initial_state]  # after each prefix of `previous_macro`
    for macro in sorted(macros):
        prefix_length = 0
        while prefix_length < len(previous_macro) and macro[prefix_length] == previous_macro[prefix_length]:
            prefix_length += 1
        del states[prefix_length + 1 :]
        for action in macro[prefix_length:]:
            states.append(apply_action(states[-1], action))
        results[macro] = get_result(states[-1])
        previous_macro = macro
    return [results[macro] for macro in macros]
