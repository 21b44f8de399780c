import Basics
import Net
import Wire

/// Keeps a connection to one of a peer's mailboxes, once it has been announced.
final class LocalSender {
    /// Anyone can announce a tag that they have seen, so several places are kept and tried in turn.
    private static let placeLimit = 8
    /// While pairing, what waits for the connection.
    private static let backlogLimit = 4

    let address: LocalAddress
    private let mailbox: Mailbox
    private unowned let network: LocalNetwork
    /// The next to try is first.
    private var places: [SocketAddress] = []
    private var failures = 0
    private var connection: LocalConnection?
    private var wasOpen = false
    private var backlog: [Bytes] = []
    private var backoff = Backoff()
    private var timer: Timer?
    private var lastAttempt = Instant(milliseconds: 0)

    init(_ mailbox: Mailbox, network: LocalNetwork) {
        (self.mailbox, self.network, address) = (mailbox, network, LocalAddress(queue: mailbox.queue))
    }

    func found(_ place: SocketAddress) {
        guard place.isOnLink else { return }
        places.removeAll { $0.host == place.host && $0.port == place.port }
        places = [place] + places.prefix(Self.placeLimit - 1)
        hurry()
    }

    /// Trying on would show the old address, and the old day's port, on whatever network we are.
    func lost() {
        places = []
        timer.take()?.cancel()
    }

    func send(_ blob: Bytes) {
        if let connection, connection.isOpen { return connection.send(blob) }
        backlog = backlog.suffix(Self.backlogLimit - 1) + [blob]
    }

    /// There is reason to think that the peer can be reached now.
    func hurry() {
        guard connection == nil, !places.isEmpty else { return }
        failures = 0
        connect(after: lastAttempt + .milliseconds(100) - network.loop.now)
    }

    func close() {
        timer.take()?.cancel()
        connection.take()?.close()
    }

    private func connect(after delay: Duration) {
        timer.take()?.cancel()
        guard !places.isEmpty else { return }
        timer = network.loop.after(delay) { [self] in
            lastAttempt = network.loop.now
            places.append(places.removeFirst())
            // The machine may be on another network by now.
            if let place = places.last, place.isOnLink, let socket = try? Sockets.connect(to: place) {
                connection = LocalConnection(
                    socket: socket, to: address, at: place, isListener: false, loop: network.loop
                ) {
                    [self] in serve($1)
                }
            }
            if connection == nil { serve(.closed) }
        }
    }

    private func serve(_ event: LocalConnection.Event) {
        switch event {
        case .opened:
            (wasOpen, failures) = (true, 0)
            backoff.reset()
            places = places.suffix(1) + places.dropLast()
            for blob in exchange(&backlog, with: []) { connection?.send(blob) }
            network.delegate?.reach(mailbox, isConnected: true)
        case .closed:
            connection = nil
            failures += 1
            let isRoundOver = failures.isMultiple(of: places.count)
            connect(after: isRoundOver || wasOpen ? backoff.pause(at: network.loop.now) : .milliseconds(20))
            if exchange(&wasOpen, with: false) { network.delegate?.reach(mailbox, isConnected: false) }
        case .received: break
        }
    }
}
