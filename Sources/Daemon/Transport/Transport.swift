import Basics
import CSystem
import Net
import Pair
import Primitives
import Wire

protocol TransportDelegate: AnyObject {
    /// Returns whether the blob was provably new.
    func received(_ blob: Bytes, from mailbox: Mailbox) -> Bool
    func received(_ blob: Bytes, for errand: Errand.ID)
    func finished(errand: Errand.ID, _ outcome: Errand.Outcome)
    func drained(_ mailbox: Mailbox)
    func regained(_ mailbox: Mailbox)
    /// The last poll ended early and empty, which is what a relay does when another poll of that queue comes.
    func displaced(_ mailbox: Mailbox)
    /// The answer to a fetch bore the relay's time.
    func relayTold(unixTime: Int64, on mailbox: Mailbox)
    /// There are now more mailboxes to poll than descriptors for them.
    func pollsBeganTakingTurns(_ warning: String)
}

/// All traffic with relays.
final class Transport {
    static let longestWait = Duration.seconds(55)

    let loop: EventLoop
    private(set) var health: RelayHealth
    weak var delegate: (any TransportDelegate)?
    weak var wakeUps: WakeUpAdapter?
    var pollWait = longestWait
    private let dialer: Dialer
    private let budget: DescriptorBudget
    private var proxySetting: (address: String, login: ProxyLogin?)?
    /// Why changes of network go unnoticed, if they do.
    private var monitorProblem: Failure?
    private var rota: PollRota<Mailbox>
    private var rotaTimer: Timer?
    /// Makes a proxy's passwords, which must tell it nothing of a queue's address.
    private var circuitKey = SystemEntropy().secret()
    private var pollers: [Mailbox: Poller] = [:]
    private var uploaders: [Mailbox: Uploader] = [:]
    private var unflushed: Set<Mailbox> = []
    private lazy var spares = SpareConnections(loop: loop)
    private(set) lazy var errands = ErrandRunner(transport: self)

    init(loop: EventLoop) throws(Failure) {
        self.loop = loop
        health = RelayHealth(clock: loop.clock)
        budget = DescriptorBudget(limit: System.raiseDescriptorLimit())
        rota = PollRota(places: budget.polls)
        dialer = try Dialer(loop: loop, connectionLimit: budget.connections)
        do throws(Failure) {
            try dialer.followNetwork { [unowned self] servers in networkChanged(towards: servers) }
        } catch {
            monitorProblem = error
        }
    }

    /// For `status`.
    var warnings: [String] {
        let deafness = monitorProblem.map {
            "\($0.cause), so a new IP address can cost a minute of silence; allow the daemon AF_NETLINK sockets"
        }
        return [deafness, rota.isCrowded ? crowdingWarning : nil].compactMap(\.self)
    }

    /// Each holds a connection, so beyond this an idle one is not worth keeping.
    var hasManyUploaders: Bool { uploaders.count > 128 }
    /// How long one of many is kept idle. On a slow link the peer's answer takes longer, and a new connection costs more.
    var briefIdleLimit: Duration { min(max(dialer.handshakeTime * 40, .milliseconds(500)), .seconds(20)) }
    var isUploading: Bool { uploaders.values.contains(where: \.isBusy) }

    var isProxied: Bool { dialer.route != .direct }

    /// Ends every connection if the way has changed. A setting that cannot be read lets nothing out.
    func use(proxy address: String, login: ProxyLogin?) {
        guard address != proxySetting?.address || login != proxySetting?.login else { return }
        proxySetting = (address, login)
        var proxy = try? Proxy(address)
        proxy?.login = login
        dialer.use(address == "off" ? .direct : proxy.map { .proxy($0) } ?? .nowhere)
        restart()
    }

    /// Whether what is posted to that mailbox is still on its way to the relay.
    func isPosting(to mailbox: Mailbox) -> Bool { uploaders[mailbox]?.isBusy ?? false }

    /// With no queue, for a waker.
    func client(relay: RelayAddress, queue: Bytes?, takesSpare: Bool = true) -> QueueClient {
        let circuit = circuit(for: queue ?? Bytes(relay.authority.utf8))
        let spare = queue != nil && takesSpare ? spares.take(to: relay.endpoint) : nil
        let http = spare ?? HTTPClient(dialer: dialer, endpoint: relay.endpoint, circuit: circuit)
        return QueueClient(relay: relay, queue: queue, http: http, health: health)
    }

    /// Only for `UnverifiedQueues`.
    func unverifiedConnection(host: String, port: UInt16, queue: Bytes, onKey: @escaping (ServerKey) -> Void)
        -> HTTPClient
    {
        .unverified(dialer: dialer, host: host, port: port, circuit: circuit(for: queue), onKey: onKey)
    }

    private func circuit(for subject: Bytes) -> String {
        Bytes(HMAC.compute(key: circuitKey, subject).revealed.prefix(16)).hex
    }

    /// Connects now for the next queues that are used on that relay.
    func expectQueues(count: Int, on server: Endpoint) {
        spares.keep(count: count, to: server) {
            HTTPClient(dialer: dialer, endpoint: server, circuit: SystemEntropy().bytes(16).hex)
        }
    }

    func watch(_ mailbox: Mailbox, isSweep: Bool) {
        if !isSweep { wakeUps?.planSoon() }
        if isSweep { sweep(mailbox) } else { poll(mailbox) }
    }

    func ignore(_ mailbox: Mailbox) {
        if pollers[mailbox]?.isSweep != true { wakeUps?.planSoon() }
        stopPoller(of: mailbox)
        leaveRota(mailbox)
    }

    private func poll(_ mailbox: Mailbox) {
        rota.add(mailbox, at: loop.now)
        guard !rota.isPolled(mailbox) else { return runPoller(of: mailbox, isSweep: false, priority: .poll) }
        stopPoller(of: mailbox)
        guard rotaTimer == nil else { return }
        planExchanges()
        // Later, so that the warning counts every mailbox of this turn of the loop.
        loop.soon { [self] in if rota.isCrowded { delegate?.pollsBeganTakingTurns(crowdingWarning) } }
    }

    private func sweep(_ mailbox: Mailbox) {
        // A long poll that went on would hold the descriptor that the next in line is about to be promised.
        if rota.isCrowded, rota.isPolled(mailbox) { stopPoller(of: mailbox) }
        leaveRota(mailbox)
        runPoller(of: mailbox, isSweep: true, priority: .background)
    }

    private func runPoller(of mailbox: Mailbox, isSweep: Bool, priority: DialPriority) {
        if let poller = pollers[mailbox] { return poller.change(isSweep: isSweep) }
        pollers[mailbox] = Poller(mailbox, isSweep: isSweep, priority: priority, transport: self)
    }

    private func stopPoller(of mailbox: Mailbox) { pollers.removeValue(forKey: mailbox)?.close() }

    private func leaveRota(_ mailbox: Mailbox) {
        let next = rota.remove(mailbox, at: loop.now)
        if let next { runPoller(of: next, isSweep: false, priority: .poll) }
    }

    private func planExchanges() {
        rotaTimer = loop.after(PollRota<Mailbox>.interval) { [self] in
            for (leaving, entering) in rota.takeExchanges(at: loop.now, quietSince: { pollers[$0]?.quietSince }) {
                stopPoller(of: leaving)
                // There is no end of these, so on a slow link they would otherwise keep uploads waiting for good.
                runPoller(of: entering, isSweep: false, priority: .background)
            }
            if rota.isCrowded { planExchanges() } else { rotaTimer = nil }
        }
    }

    private var crowdingWarning: String {
        "the limit of \(budget.limit) open files leaves room to poll \(budget.polls) of \(rota.count) queues, so "
            + "contacts are served in turn and messages come late; raise the hard limit (ulimit -Hn, or LimitNOFILE= "
            + "for a service), then run 'dyad stop'"
    }

    /// It leaves at the next `flush`.
    func post(_ blob: Bytes, to mailbox: Mailbox) {
        let uploader = uploaders[mailbox] ?? Uploader(mailbox, transport: self)
        uploaders[mailbox] = uploader
        uploader.add(blob)
        unflushed.insert(mailbox)
    }

    func flush() {
        let mailboxes = unflushed
        unflushed = []
        for mailbox in mailboxes { uploaders[mailbox]?.flush() }
    }

    func retire(uploaderOf mailbox: Mailbox) {
        uploaders[mailbox] = nil
        if uploaders.isEmpty { dyad_trim_heap() }
    }

    /// For a change of vault. What was last seen of the relays goes too, as it names them.
    func closeAll() {
        for poller in pollers.values { poller.close() }
        for uploader in uploaders.values { uploader.close() }
        spares.closeAll()
        errands.closeAll()
        pollers = [:]
        uploaders = [:]
        unflushed = []
        health = health.handOver()
        rota = PollRota(places: budget.polls)
        rotaTimer.take()?.cancel()
        dialer.forgetServers()
        wakeUps?.close()
        circuitKey = SystemEntropy().secret()
    }

    /// After sleep no connection can be trusted, and after a change of network some cannot.
    func restart(where isAffected: (RelayAddress) -> Bool = { _ in true }) {
        for (mailbox, poller) in pollers where isAffected(mailbox.relay) { poller.restart() }
        for (mailbox, uploader) in uploaders where isAffected(mailbox.relay) { uploader.restart() }
        errands.restart(where: isAffected)
    }

    private func networkChanged(towards servers: Set<Endpoint>) {
        restart { servers.contains($0.endpoint) }
        // The old polls go on taking blobs until new ones displace them. Asking the peers now, and not only once the
        // new polls are answered, connects both ways at the same time.
        for (mailbox, poller) in pollers where !poller.isSweep && servers.contains(mailbox.relay.endpoint) {
            delegate?.regained(mailbox)
        }
    }

    func relayIsBack(_ relay: RelayAddress) {
        for poller in pollers.values { poller.relayIsBack(relay) }
        for uploader in uploaders.values { uploader.relayIsBack(relay) }
    }

    /// Fetches from a random queue, which tries the network, the key and the token at once.
    func test(_ relay: RelayAddress, then completion: @escaping (Failure?) -> Void) {
        let client = client(relay: relay, queue: SystemEntropy().bytes(32))
        client.dial(as: .command)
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
