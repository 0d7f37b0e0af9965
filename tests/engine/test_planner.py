from redismon.facts.commands import ALL_CLIENTS
from tests.synthetic import MB, pair


def asked(world, server, rounds=20):
    return {c for _ in range(rounds) for c in world.run(2).plan[server.address].commands}


def test_a_steady_poll_is_cheap():
    world, master, replica = pair()
    assert asked(world, master) == {"INFO", "INFO COMMANDSTATS", "CLIENT LIST TYPE replica"}
    assert asked(world, replica, 10) == {"INFO", "INFO COMMANDSTATS"}


def test_a_refused_command_is_listed_and_not_sent_again():
    world, master, _ = pair(
        refuses=("CONFIG", "CLIENT", "LATENCY", "INFO COMMANDSTATS", "ACL", "COMMAND")
    )
    assert asked(world, master, 100) == {"INFO"}
    reasons = {entry.reason.split(" is refused")[0] for entry in world.report.unchecked}
    assert reasons == {
        "CONFIG GET",
        "CLIENT LIST",
        "LATENCY LATEST",
        "INFO COMMANDSTATS",
        "ACL LIST",
        "ACL USERS",
        "COMMAND INFO",
    }


def test_the_full_client_list_is_not_asked_of_a_crowded_server():
    world, master, _ = pair(info={"connected_clients": 50_000})
    master.client = "P", 30 * MB
    assert ALL_CLIENTS not in asked(world, master)
