"""Sets aside facts that another profile or format recorded, whose meaning may differ."""

from msgspec.structs import replace

from auditor.model.facts import Command, Fact, Gap, dialect


def interpretable(facts: list[Fact], digest: str) -> list[Fact]:
    """One run's facts as a profile may use them. If there are no others, the very same list.

    The others become a gap. Their commands stay, since a command can only excuse.
    """
    ours = dialect(digest)
    foreign = [fact for fact in facts if not fact.origin.startswith(ours)]
    if not foreign:
        return facts
    gap = Gap(
        run_id=foreign[0].run_id,
        scope=foreign[0].scope,
        begin=min(fact.begin for fact in foreign),
        end=max(fact.until for fact in foreign),
        reason="profile_changed",
    )
    commands = [
        replace(fact, state="unknown") if fact.state == "accepted" else fact
        for fact in foreign
        if isinstance(fact, Command)
    ]
    return [gap, *commands, *(fact for fact in facts if fact.origin.startswith(ours))]
