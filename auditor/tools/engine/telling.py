"""What clients are told of a run: the truth, unless the run has a fault."""

from urllib.parse import quote

from auditor.model.statuses import ACTIVE, AT_REST, FINISHED, Status
from auditor.tools.engine.run import EngineRun
from auditor.tools.engine.run_store import Error, Record

Message = dict[str, object]


def _told(run: EngineRun, status: Status) -> Status:
    if status in AT_REST and run.commits("wrong_outcome"):
        return "failed" if status == "completed" else "completed"
    run.ending_told = status in FINISHED
    return status


def snapshot(run: EngineRun) -> Message:
    stale = run.status in AT_REST and run.commits("stale_read")
    return {"run_id": run.id, "status": "running" if stale else _told(run, run.status)}


def result(run: EngineRun, record: Record) -> Message:
    status = _told(run, record.status)
    message: Message = {"run_id": run.id, "status": status}
    if record.error and status == record.status:
        rewrapped = run.commits("error_mismatch")
        message["error"] = Error("FatalError", record.error.message) if rewrapped else record.error
    return message


def progress(record: Record) -> Message:
    step = next((step.name for step in record.steps if step.status == "running"), None)
    return {"run_id": record.run_id, "type": "progress", "step": step}


def frames(run: EngineRun, record: Record) -> list[Message]:
    """The frames that tell a stream of one change."""
    if record.status in ACTIVE or run.commits("silent_stream"):
        return [progress(record)]
    outcome = result(run, record)
    if outcome["status"] == "suspended":
        resume = {"method": "POST", "path": f"/runs/{quote(run.id, safe='')}/resume"}
        halt = {"type": "awaiting_input", "terminal": True, "list": run.needs, "resume": resume}
        return [{"run_id": run.id, **halt}]
    ending = {"type": "finished", **outcome}
    return [ending, progress(record)] if run.commits("self_contradiction") else [ending]
