"""The fuzz target without atheris: on its seeds, and on seeded damage to them."""

import random

from tests.fuzz.target import check, seeds


def test_damaged_conversations():
    chance, originals = random.Random(0), list(seeds())
    for seed in originals:
        check(seed)
        for _ in range(20):
            at, donor = chance.randrange(len(seed)), chance.choice(originals)
            start = chance.randrange(len(donor))
            patch = donor[start : start + chance.randrange(20)]
            check(seed[:at] + patch + seed[at + chance.randrange(8) :])
