import Basics

/// What a dialer needs of those whose connections it makes.
protocol DialerClient: AnyObject {
    var endpoint: Endpoint { get }
    /// Nil while it has no byte stream.
    var socket: Int32? { get }
    /// When it last carried enough to delay others on a slow line.
    var lastLoad: Instant? { get }
    /// Drops the connection, and fails any request as cut.
    func interrupt()
    /// Drops the connection if no request is under way.
    func closeIfIdle()
}

/// What the clients on one loop share: the TLS settings, the trust store, the resolver, and the queue for dialling.
package final class Dialer {
    package enum Route: Equatable {
        case direct
        case proxy(Proxy)
        /// A proxy is wanted, and it is not known which.
        case nowhere
    }

    /// Tor takes seconds to build a circuit, and longer to meet an onion service.
    private static let proxyAllowance = (connecting: Duration.seconds(60), answering: Duration.seconds(22))

    /// Over Tor a slow handshake says nothing about our own link.
    private static let smallestSOCKSWindow = 32
    /// How often idle connections are closed while a dial waits for a descriptor.
    private static let reclaimInterval = Duration.milliseconds(50)

    private struct WeakClient { weak var client: (any DialerClient)? }

    let loop: EventLoop
    private let directLimit: Duration
    private let resolver: Resolver
    private let context: TLSContext
    private let trust: TrustStore
    private var hasLoadedTrust = false
    private var queue = DialQueue()
    private var isStartPlanned = false
    private var reclaimTimer: Timer?
    private var registered: [ObjectIdentifier: WeakClient] = [:]
    private var monitor: NetworkMonitor?
    private var unfinished = UnfinishedDials()

    package private(set) var route = Route.direct

    /// For the look-up, the connection and the TLS handshake together.
    var connectLimit: Duration { route == .direct ? directLimit : Self.proxyAllowance.connecting }
    var extraPatience: Duration { route == .direct ? .zero : Self.proxyAllowance.answering }

    /// What a handshake takes on an empty link, with the server that was reached last. Zero before the first.
    package var handshakeTime: Duration { queue.handshakeTime }

    /// Without `trust`, the environment chooses the certificate authorities.
    package init(
        loop: EventLoop, trust: TrustStore? = nil, connectLimit: Duration = .seconds(8), connectionLimit: Int = .max,
        lookUp: @escaping @Sendable (String) -> [SocketAddress] = { SocketAddress.lookUp($0) }
    ) throws(Failure) {
        self.loop = loop
        self.trust = if let trust { trust } else { try .fromEnvironment() }
        directLimit = connectLimit
        queue.connectionLimit = connectionLimit
        context = try TLSContext(.client)
        resolver = try Resolver(loop: loop, lookUp: lookUp)
    }

    /// A change ends every connection that was made, or begun, the old way.
    package func use(_ newRoute: Route) {
        guard newRoute != route else { return }
        route = newRoute
        let isSOCKS = if case .proxy(let proxy) = route { proxy.kind == .socks } else { false }
        queue.smallestWindow = isSOCKS ? Self.smallestSOCKSWindow : HandshakeWindow.usualSmallest
        forgetServers()
        for client in liveClients { client.interrupt() }
    }

    // MARK: Clients

    private var liveClients: [any DialerClient] { registered.values.compactMap(\.client) }

    func register(_ client: any DialerClient) { registered[ObjectIdentifier(client)] = WeakClient(client: client) }
    func unregister(_ id: ObjectIdentifier) { registered[id] = nil }

    /// Whether other connections to the client's server are moving data, which shows that it is there and the line full.
    func isLineBusy(beside client: any DialerClient, _ grace: Grace) -> Bool {
        guard !grace.isSpent else { return false }
        let now = loop.now
        return registered.values.lazy.compactMap(\.client).contains { other in
            other !== client && grace.covers(other.lastLoad, at: now) && other.endpoint == client.endpoint
        }
    }

    // MARK: Changes of network

    /// From now on, a change of address or route ends the connections to each server that it affects. `onChange` is
    /// then given those servers, with any that could not be reached and may be now.
    package func followNetwork(onChange: @escaping (Set<Endpoint>) -> Void) throws(Failure) {
        monitor = try NetworkMonitor(loop: loop) { [unowned self] in
            let affected = takeAffectedServers()
            guard !affected.isEmpty else { return }
            for client in liveClients where affected.contains(client.endpoint) { client.interrupt() }
            onChange(affected)
        }
    }

    /// For when it no longer matters which servers could not be reached.
    package func forgetServers() { unfinished = UnfinishedDials() }

    private func takeAffectedServers() -> Set<Endpoint> {
        var routing = Routing()
        var affected = unfinished.takeAffected(by: &routing)
        for client in liveClients where !affected.contains(client.endpoint) {
            guard let way = client.socket.flatMap(Way.init(of:)) else { continue }
            if routing.hasChanged(way) { affected.insert(client.endpoint) }
        }
        return affected
    }

    // MARK: Waiting for a turn

    /// `endWait` is never called synchronously, nor after `giveBack`. Without an error, the dial may begin.
    func takeTicket(
        to endpoint: Endpoint, priority: DialPriority, endWait: @escaping (NetError?) -> Void
    ) -> DialTicket {
        let ticket = DialTicket(to: endpoint, priority: priority, endWait: endWait)
        queue.add(ticket)
        planStart()
        return ticket
    }

    /// The TLS handshake is done.
    func noteConnected(_ ticket: DialTicket) {
        queue.noteConnected(ticket, at: loop.now)
        planStart()
    }

    /// The connect limit has passed.
    func noteTimeout(of ticket: DialTicket, as error: NetError) {
        let failed = queue.noteTimeout(of: ticket)
        loop.soon { for ticket in failed { ticket.endWait.take()?(error) } }
    }

    /// The connection is closed, or no longer wanted.
    func giveBack(_ ticket: DialTicket?) {
        guard let ticket else { return }
        queue.remove(ticket)
        ticket.endWait = nil
        planStart()
    }

    /// Dials begin at the end of the loop's turn, so that all that it asked for are taken in order of priority.
    private func planStart() {
        guard !isStartPlanned, queue.hasWaiting else { return }
        isStartPlanned = true
        loop.soon { [self] in
            isStartPlanned = false
            for ticket in queue.takeReady(at: loop.now) { ticket.endWait.take()?(nil) }
            if queue.isShortOfDescriptors { planReclaim() }
        }
    }

    private func planReclaim() {
        guard reclaimTimer == nil else { return }
        reclaimTimer = loop.after(Self.reclaimInterval) { [self] in
            reclaimTimer = nil
            if queue.isShortOfDescriptors { for client in liveClients { client.closeIfIdle() } }
            planStart()
        }
    }

    // MARK: Dialling

    /// The first step: a byte stream to the endpoint, inside which TLS runs end to end.
    func connect(
        to endpoint: Endpoint, circuit: String, completion: @escaping (Result<Int32, NetError>) -> Void
    ) -> any Dialing {
        func refuse(_ error: NetError) -> any Dialing { ForbiddenStream(error, loop: loop, completion: completion) }
        func noteTry(_ way: Way?) {
            if let way { unfinished.noteTry(way, to: endpoint) } else { unfinished.noteLookUpFailed(for: endpoint) }
        }
        func finish(_ result: Result<Int32, NetError>) {
            if case .success = result { unfinished.noteReached(endpoint) }
            completion(result)
        }
        switch route {
        case .nowhere: return refuse(.proxy(.unusable))
        // RFC 7686 §2: such a name must not reach DNS.
        case .direct where endpoint.host.lowercased().split(separator: ".").last == "onion":
            return refuse(.proxy(.missing))
        case .direct:
            return Connector(
                host: endpoint.host, port: endpoint.port, loop: loop, resolver: resolver, onTry: noteTry,
                completion: finish)
        case .proxy(let proxy):
            guard let handshake = proxy.handshake(to: endpoint, circuit: circuit) else { return refuse(.unknownHost) }
            return Tunnel(handshake, through: proxy, loop: loop, resolver: resolver, onTry: noteTry, completion: finish)
        }
    }

    /// The second step. It takes the socket, even if it throws.
    func secure(_ socket: Int32, for endpoint: Endpoint, goesOnUntrusted: Bool = false) throws(NetError) -> Channel {
        let channel = Channel(socket: socket)
        if endpoint.isPlain { return channel }
        if endpoint.pin == nil, !goesOnUntrusted { try loadTrust() }
        try channel.startTLS(context, to: endpoint, goesOnUntrusted: goesOnUntrusted)
        // With no authorities, no chain is trusted.
        if goesOnUntrusted { channel.loadTrustOnDemand { [weak self] in try? self?.loadTrust() } }
        return channel
    }

    /// Parsing the roots takes tens of milliseconds, which a device with only pinned relays never pays.
    private func loadTrust() throws(NetError) {
        guard !hasLoadedTrust else { return }
        try trust.load(into: context)
        hasLoadedTrust = true
    }
}
