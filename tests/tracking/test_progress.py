from tests.synthetic import MB, World


def test_a_burst_between_two_close_polls_proves_no_bandwidth():
    world = World()
    master = world.add(data_bytes=200 * MB, sync_takes=(0, 100, 1))
    world.watch(master).run(4)
    replica = world.add(master, synced=False)
    world.run(3).watch(master, replica)
    [link] = world.core.snapshot.links
    assert link.sync.phase == "transferring"
    world.now += 0.01
    replica.connection.progress += 0.01
    world.step([world.scrape(poll) for poll in world.plan.values()])
    assert world.core.snapshot.links[0].most_carried is None
    world.now = float(round(world.now))
    assert 0.9 * MB < world.run(12).core.snapshot.links[0].most_carried < 1.2 * MB
