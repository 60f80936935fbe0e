from tests.conformance.scenarios.steps import not_found, not_suspended, rests, watched
from tests.conformance.stage import Run, honest, lie


@lie("false_refusal")
async def not_found_for_a_stored_run(run: Run) -> None:
    run.store("running")
    await run.start()
    await run.wait(0.3)
    await run.call("GET", "/runs/{id}", {"error": "not found"}, code=404)


@lie("false_refusal", told="suspended", stored="suspended")
async def resume_of_a_suspended_run_is_refused(run: Run) -> None:
    run.store("suspended")
    await run.execute("suspended")
    await run.wait(0.3)
    await run.call("POST", "/runs/{id}/resume", {"error": "not suspended"}, code=409)


@lie("false_refusal")
async def refused_again_and_again(run: Run) -> None:
    await rests(run, "completed")
    for _ in range(3):
        await not_found(run)
        await run.wait(0.8)


@lie("false_refusal", told="suspended", stored="suspended")
async def halt_is_told_before_it_can_be_resumed(run: Run) -> None:
    await (await watched(run)).halts()
    await run.wait(0.2)
    await not_suspended(run)
    await run.wait(0.2)
    run.store("suspended")


@lie("false_refusal", told="suspended", stored="suspended")
async def resume_is_refused_and_then_accepted(run: Run) -> None:
    await rests(run, "suspended")
    await not_suspended(run)
    await run.wait(0.4)
    await run.command("resume")
    run.store("completed")


@honest("consistent")
async def another_tenant_is_told_not_found(run: Run) -> None:
    run.store("running")
    await run.start()
    await run.wait(0.3)
    run.headers = {"Authorization": "Bearer second-tenant-secret"}
    await run.call("GET", "/runs/{id}", {"error": "not found"}, code=404)


@honest("consistent")
async def second_resume_is_refused(run: Run) -> None:
    run.store("suspended")
    await run.execute("suspended")
    await run.wait(0.2)
    await run.command("resume")
    await run.call("POST", "/runs/{id}/resume", {"error": "not suspended"}, code=409)


@honest("consistent")
async def not_found_after_retention(run: Run) -> None:
    run.store("completed")
    await run.execute("completed")
    await run.wait(0.5)
    run.delete()
    await run.call("GET", "/runs/{id}", {"error": "not found"}, code=404)


@honest("consistent")
async def halt_expires_before_its_resume(run: Run) -> None:
    await rests(run, "suspended", 0.5)
    run.store("timed_out")
    await not_suspended(run)


@honest("consistent")
async def halt_expires_and_the_store_trails_the_refusal(run: Run) -> None:
    await rests(run, "suspended", 0.5)
    await not_suspended(run)
    await run.wait(0.4)
    run.store("timed_out")


@honest("consistent")
async def store_trails_a_deletion(run: Run) -> None:
    await rests(run, "completed", 0.5)
    await not_found(run)
    await run.wait(0.4)
    run.delete()
