import asyncio

from sweepengine.store.compat import wait_for


def test_zarr_still_runs_every_request_on_one_loop_of_its_own():
    async def loop():
        return asyncio.get_running_loop()

    async def from_inside_another():
        return wait_for(loop())

    assert wait_for(loop()) is asyncio.run(from_inside_another())
