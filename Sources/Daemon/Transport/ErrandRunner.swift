import Basics
import Net
import Pair
import Wire

/// Carries out the device's errands. Each is one request, and the device decides what follows it.
final class ErrandRunner {
    /// How long one batch may keep the loop, since each letter in it costs a key agreement.
    private static let slice = Duration.milliseconds(4)
    /// How long a connection is kept for the next errand on its queue: briefly, once there are many.
    private static let idleLimit = (few: Duration.seconds(20), many: Duration.milliseconds(500))
    private static let manyIdle = 64
    private static let interruption = Failure(
        .failed, .relayUnreachable, "the network changed during a request", remedy: "it is tried again by itself")

    private unowned let transport: Transport
    private var running: [Errand.ID: (mailbox: Mailbox, client: QueueClient)] = [:]
    private var idle: [Mailbox: (client: QueueClient, expiry: Timer)] = [:]

    init(transport: Transport) { self.transport = transport }

    private var loop: EventLoop { transport.loop }

    func run(_ errand: Errand) {
        let mailbox = errand.mailbox
        let client = takeIdle(mailbox) ?? transport.client(relay: mailbox.relay, queue: mailbox.queue)
        running[errand.id] = (mailbox, client)
        switch errand.task {
        case .post(let blobs):
            var batch = Bytes()
            for blob in blobs { Batch.append(blob, to: &batch) }
            client.dial(as: .upload)
            client.send(letters: batch) { [self] problem in
                finish(
                    errand.id, on: client, problem.map { .failed($0.failure) } ?? .answered(relayTime: client.relayTime)
                )
            }
        case .fetch(let wait):
            client.dial(as: errand.isUrgent ? .poll : .background)
            client.fetch(wait: min(wait, transport.pollWait)) { [self] result in
                fetched(result, for: errand, on: client, hasWaited: wait > .zero)
            }
        }
    }

    func cancel(_ id: Errand.ID) { running.removeValue(forKey: id)?.client.close() }

    /// Fails those whose connections can no longer be trusted.
    func restart(where isAffected: (RelayAddress) -> Bool) {
        for mailbox in idle.keys where isAffected(mailbox.relay) { takeIdle(mailbox)?.close() }
        for (id, errand) in running where isAffected(errand.mailbox.relay) {
            finish(id, on: errand.client, .failed(Self.interruption))
        }
    }

    /// The device is not told.
    func closeAll() {
        for id in running.keys { cancel(id) }
        for mailbox in idle.keys { takeIdle(mailbox)?.close() }
    }

    private func fetched(
        _ result: Result<[Bytes], RelayProblem>, for errand: Errand, on client: QueueClient, hasWaited: Bool
    ) {
        switch result {
        case .success(let blobs):
            transport.health.note(nil, .fetching, on: errand.mailbox.relay)
            handOver(blobs[...], for: errand.id, on: client)
        case .failure(let problem):
            // A long poll that breaks proves little; the quick fetch that follows decides.
            if !hasWaited { transport.health.note(problem.failure, .fetching, on: errand.mailbox.relay) }
            finish(errand.id, on: client, .failed(problem.failure))
        }
    }

    private func handOver(_ blobs: ArraySlice<Bytes>, for id: Errand.ID, on client: QueueClient) {
        guard running[id]?.client === client else { return }
        var rest = blobs
        let end = loop.now + Self.slice
        while loop.now < end, let blob = rest.popFirst() { transport.delegate?.received(blob, for: id) }
        guard rest.isEmpty else { return loop.soon { [self, rest] in handOver(rest, for: id, on: client) } }
        finish(id, on: client, .answered(relayTime: client.relayTime))
    }

    /// The client tells this errand from one of another vault that has the same id.
    private func finish(_ id: Errand.ID, on client: QueueClient, _ outcome: Errand.Outcome) {
        guard let errand = running[id], errand.client === client else { return }
        running[id] = nil
        if case .answered = outcome { keep(client, for: errand.mailbox) } else { client.close() }
        transport.delegate?.finished(errand: id, outcome)
    }

    private func keep(_ client: QueueClient, for mailbox: Mailbox) {
        takeIdle(mailbox)?.close()
        let life = idle.count < Self.manyIdle ? Self.idleLimit.few : Self.idleLimit.many
        idle[mailbox] = (client, loop.after(life) { [self] in takeIdle(mailbox)?.close() })
    }

    private func takeIdle(_ mailbox: Mailbox) -> QueueClient? {
        let kept = idle.removeValue(forKey: mailbox)
        kept?.expiry.cancel()
        return kept?.client
    }
}
