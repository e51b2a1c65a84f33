from collections import Counter

from headstart import MacroSet, Method, Prior


class Routes(Method):
    """Macros from the action sequences that are most frequent in the solved source tasks."""

    name: str = "routes"
    length: int = 4
    count: int = 3

    def extract(self, source, rng):
        frequencies = Counter()
        for episode in source.episodes():
            actions = episode.action.tolist()
            for start in range(len(actions) - self.length + 1):
                frequencies[tuple(actions[start : start + self.length])] += 1
        macros = [macro for macro, _ in frequencies.most_common(self.count)]
        return Prior(source.actions, MacroSet(macros=macros))
