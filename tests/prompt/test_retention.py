from cuecard.messages.users import Profile, ScenarioResult
from cuecard.store import load_record, save_record
from cuecard.store.sqlite import SqliteStore
from cuecard_prompt.engine.progress import Progress
from cuecard_prompt.users.repository import UserRecord
from cuecard_prompt.users.results import StoredResult
from cuecard_prompt.users.retention import SECONDS_PER_DAY, delete_expired_data


async def test_only_data_known_to_be_expired_is_deleted(tmp_path):
    progress = {"old": Progress(updated_at=5), "new": Progress(updated_at=50)}
    common_fields = {"generation": "g", "profile": Profile(name="A"), "summary": "Owls."}
    async with SqliteStore.open(tmp_path / "db") as store:
        for user, spoke_at in (("gone", 5), ("recent", 50), ("undated", None)):
            await save_record(
                store,
                user,
                UserRecord(user=user, spoke_at=spoke_at, progress=progress, **common_fields),
            )
        for run, updated_at in (("old", 5), ("new", 50)):
            result_fields = {
                "started_at": 1,
                "updated_at": updated_at,
                "status": "completed",
                "stage": None,
            }
            result = ScenarioResult(user="gone", scenario="s", run=run, **result_fields)
            await save_record(store, f"gone:{run}", StoredResult(result=result))
        await store.put("result:a:newer", b'{"format":99}')
        await delete_expired_data(store, 10 + SECONDS_PER_DAY, days=1)
        records = [
            await load_record(store, UserRecord, user) for user in ("gone", "recent", "undated")
        ]
        assert [record.summary for record in records] == ["", "Owls.", "Owls."]
        assert list(records[0].progress) == ["new"]
        assert records[0].profile.name == "A"
        assert await StoredResult.list_names(store) == ["a:newer", "gone:new"]
        await delete_expired_data(store, 11 + 2 * SECONDS_PER_DAY, days=1)
        assert (await load_record(store, UserRecord, "undated")).summary == ""
