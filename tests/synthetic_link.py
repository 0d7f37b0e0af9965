"""How a simulated replica syncs and follows its upstream, command by command."""

from tests.synthetic_store import Store


class Linked(Store):
    frozen = False  # as by SIGSTOP
    isolated = False  # from other servers and Sentinels; clients and the monitor still reach it
    _incoming = None  # the snapshot of a full sync

    @property
    def running(self):
        return self.alive and not self.frozen

    @property
    def loading(self):
        return self.connection is not None and self.connection.phase == "loading"

    @property
    def _blocked(self):
        return self.swallowed or self.isolated or self.upstream.isolated

    @property
    def flows(self):
        return not (self.cut or self._blocked) and self.running and self.upstream.running

    def begin_level(self):
        source = self.upstream
        if source.stream is None:
            source.offset = 10**6
            source.make_backlog()
            if source.persistence == "rdb":
                source.save()
        source.counters["sync_full"] += 1
        self._incoming = source.snapshot()
        self._connect(source.offset)
        self._finish_load()
        self.connection.since = self.started

    def deliver(self):
        """Let its replicas catch up, as they do while writes are paused."""
        for replica in self.replicas:
            if replica.link_up and replica.flows:
                replica._receive(float("inf"))
                replica.deliver()

    def disconnect(self):
        if self.loading:
            self._finish_load()  # the file has arrived, so the load needs no link
        super().disconnect()

    def _drop_replicas(self):
        for replica in self.replicas:
            replica.disconnect()

    def _replicate(self):
        if self.cut or not self.upstream.alive:
            self.disconnect()
        elif self.connection is None:
            if self.flows:
                self._ask_for_sync()
        elif not self.link_up:
            if self.flows or (self.loading and self.running):
                self._sync()
        elif self.flows:
            self._receive(self.bandwidth)
        if self.connection and self._is_dropped():
            self.disconnect()

    def _ask_for_sync(self):
        source = self.upstream
        if source.upstream and not source.link_up:
            return
        if self.resumable and source._can_continue(self.replid, self.offset):
            source.counters["sync_partial_ok"] += 1
            if self.replid != source.replid:
                self.shift_id(source.replid)
                self._drop_replicas()
            if self.stream is None:
                self.make_backlog()
            self._connect(self.offset)
            self._receive(self.bandwidth)
            return
        source.counters.update(sync_full=1, sync_partial_err=int(self.resumable))
        if source.stream is None:
            source.forget_history()  # its offset has not counted its writes
            source.make_backlog()
        if source.version < 7:
            source.save()  # its syncs go through the disk by default
        if self.version < 7:
            self.resumable = False
            self._drop_replicas()
        self._incoming = source.snapshot()._replace(replid=source.replid)
        self._connect(source.offset)
        self.connection.phase = "saving"

    def _can_continue(self, replid, offset):
        if self.stream is None:
            return False
        known = replid == self.replid or (replid == self.replid2 and offset < self.second_offset)
        return known and max(self.stream_began, self.offset - self.backlog) <= offset <= self.offset

    def _sync(self):
        link, now = self.connection, self.world.now
        link.heard_at = link.acked_at = now
        elapsed = now - link.since
        phases = "saving", "transferring", "loading"
        for phase, takes in zip(phases, self.upstream.sync_takes, strict=True):
            if elapsed < takes:
                link.phase, link.progress = phase, elapsed / takes
                if phase == "loading":
                    self._drop_replicas()
                    self.applied = 0
                    self.keys = int(link.progress * self.world.ledger.keys(self._incoming.applied))
                return
            elapsed -= takes
        self._finish_load()

    def _finish_load(self):
        snapshot, link = self._incoming, self.connection
        link.phase, link.acked = "online", snapshot.offset
        self._drop_replicas()
        self.load_snapshot(snapshot)
        self.forget_history()
        self.replid, self.offset, self.resumable = snapshot.replid, snapshot.offset, True
        self.make_backlog()
        self.disk = snapshot

    def _receive(self, most_bytes):
        link, now, began = self.connection, self.world.now, self.offset
        stream = self.upstream.stream
        first = len(stream)
        while first and stream[first - 1].end > began:
            first -= 1
        # Part of a command may have arrived, but only whole ones are applied.
        link.sent = int(min(link.sent + most_bytes, self.upstream.offset))
        for batch in stream[first:]:
            arrived = batch.between(self.offset, link.sent)
            if not arrived.count:
                break
            self.apply(arrived)
        # Acknowledgements come once a second, at a moment that drifts against the polls.
        link.acked = began + int((self.offset - began) * ((now * 0.37) % 1))
        link.acked_at, link.heard_at = now, now if self.offset > began else link.heard_at
