"""Traffic that makes workers meet in all that they share. `scripts/test threads` runs it under ThreadSanitizer."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from harness.ways import ID

CONNECTIONS, ROUNDS, IDS = 6, 3, 25


@pytest.mark.parametrize("way", ["activemq6-amqp", "activemq6-tcp"], indirect=True)
def test_workers_share_the_window_the_rules_and_temporary_queues(way, queue):
    gateway = way.gateway(rules=[], workers=4)

    def work():
        for round_number in range(ROUNDS):
            session = way.session(gateway)
            temporary = session.java.createTemporaryQueue()
            consumer = session.consumer(temporary)
            for number in range(round_number * IDS, (round_number + 1) * IDS):
                session.send(queue, str(number), {ID: str(number)})
            session.send(temporary, "echo", reply_to=temporary)
            assert consumer.receive().body == "echo"
            session.connection.close()

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        jobs = [pool.submit(work) for _ in range(CONNECTIONS)]
        while wait(jobs, 0.05).not_done:
            gateway.reload()
            assert [gateway.get(page)[0] for page in ("/", "/metrics", "/readyz")] == [200] * 3
    for job in jobs:
        job.result()
    assert way.drain(gateway, queue) == [str(number) for number in range(ROUNDS * IDS)]
