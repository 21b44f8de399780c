import Basics
import CSystem
import Net
import Primitives
import Wire

protocol TransportDelegate: AnyObject {
    /// Returns whether the blob was provably new.
    func received(_ blob: Bytes, from mailbox: Mailbox) -> Bool
    func drained(_ mailbox: Mailbox)
    func regained(_ mailbox: Mailbox)
}

/// All traffic with relays.
final class Transport {
    static let longestWait = Duration.seconds(55)

    let loop: EventLoop
    let health = RelayHealth()
    weak var delegate: (any TransportDelegate)?
    var pollWait = longestWait
    private let dialer: Dialer
    private var pollers: [Mailbox: Poller] = [:]
    private var uploaders: [Mailbox: Uploader] = [:]
    private var unflushed: Set<Mailbox> = []

    init(loop: EventLoop) throws(Failure) {
        self.loop = loop
        dialer = try Dialer(loop: loop)
    }

    var isUploading: Bool { uploaders.values.contains(where: \.isBusy) }

    func client(relay: RelayAddress, queue: Bytes) -> QueueClient {
        QueueClient(relay: relay, queue: queue, dialer: dialer, health: health)
    }

    func watch(_ mailbox: Mailbox, isSweep: Bool) {
        if let poller = pollers[mailbox] { return poller.change(isSweep: isSweep) }
        pollers[mailbox] = Poller(mailbox, isSweep: isSweep, transport: self)
    }

    func ignore(_ mailbox: Mailbox) { pollers.removeValue(forKey: mailbox)?.close() }

    /// It leaves at the next `flush`.
    func post(_ blob: Bytes, to mailbox: Mailbox) {
        let uploader = uploaders[mailbox] ?? Uploader(mailbox, transport: self)
        uploaders[mailbox] = uploader
        uploader.add(blob)
        unflushed.insert(mailbox)
    }

    func flush() {
        for mailbox in exchange(&unflushed, with: []) { uploaders[mailbox]?.flush() }
    }

    func retire(uploaderOf mailbox: Mailbox) {
        uploaders[mailbox] = nil
        if uploaders.isEmpty { dyad_trim_heap() }
    }

    /// For a change of vault. What was last seen of the relays goes too, as it names them.
    func closeAll() {
        for poller in pollers.values { poller.close() }
        for uploader in uploaders.values { uploader.close() }
        (pollers, uploaders, unflushed) = ([:], [:], [])
        health.forget()
    }

    /// After sleep no connection can be trusted.
    func restart() {
        for poller in pollers.values { poller.restart() }
        for uploader in uploaders.values { uploader.restart() }
    }

    func relayIsBack(_ relay: RelayAddress) {
        for poller in pollers.values { poller.relayIsBack(relay) }
        for uploader in uploaders.values { uploader.relayIsBack(relay) }
    }

    /// Fetches from a random queue, which tries the network, the key and the token at once.
    func test(_ relay: RelayAddress, then completion: @escaping (Failure?) -> Void) {
        let client = client(relay: relay, queue: SystemEntropy().bytes(32))
        client.fetch(wait: .zero) { result in
            client.close()
            if case .failure(let problem) = result { completion(problem.failure) } else { completion(nil) }
        }
    }

    /// Completes with nil as soon as one works, or with the first relay's failure if none does.
    func testAny(of relays: [RelayAddress], then completion: @escaping (Failure?) -> Void) {
        var failures: [RelayAddress: Failure] = [:]
        var isDone = false
        guard let first = relays.first else { return completion(nil) }
        for relay in relays {
            test(relay) { failure in
                failures[relay] = failure
                guard !isDone, failure == nil || failures.count == Set(relays).count else { return }
                isDone = true
                completion(failure == nil ? nil : failures[first])
            }
        }
    }
}
