import Basics
import CSystem
import Glibc
import Net

/// A listening socket, which takes connections only as fast as memory and descriptors allow.
final class Listener {
    /// The terms on which clients are let in.
    struct Admission {
        let budget: MemoryBudget
        let purpose: MemoryBudget.Purpose
        /// It must be free at each accept, or sockets that wait to begin a handshake could take the room that they wait for.
        let handshakeCost: Int
        let newcomers: Newcomers
    }

    private enum Arrival {
        case client(Int32)
        case nobody
        /// Of memory or descriptors.
        case shortage
    }

    private enum State {
        case open
        /// For an upgrade. New clients wait in the kernel's backlog.
        case suspended
        case closed
    }

    private static let acceptsPerTurn = 64
    /// Meanwhile new clients wait in the kernel's backlog.
    private static let pause = Duration.milliseconds(100)

    let address: SocketAddress
    let socket: Int32
    private let loop: EventLoop
    private var state = State.open

    /// For a socket on which the program before an upgrade listened.
    init(inherited socket: Int32, loop: EventLoop) throws(Failure) {
        guard let address = SocketAddress(boundTo: socket) else { throw .system("take over the listening socket") }
        self.address = address
        self.socket = socket
        self.loop = loop
    }

    /// `flag` is the option that would change the place.
    init(at place: HostAndPort, flag: String, loop: EventLoop) throws(Failure) {
        self.loop = loop
        let candidates = (place.host.isEmpty ? ["::", "0.0.0.0"] : [place.host]).flatMap { SocketAddress.lookUp($0) }
        var failure = Failure.usage(
            "cannot find the host '\(place.host)'", remedy: "give \(flag) an address of this machine")
        for candidate in candidates.map({ $0.with(port: place.port ?? 0) }) {
            do {
                socket = try Sockets.listen(on: candidate)
                address = SocketAddress(boundTo: socket) ?? candidate
                return
            } catch {
                let remedy =
                    switch error.errorNumber {
                    case EADDRINUSE: "stop whatever uses that port, or choose another with \(flag)"
                    case EACCES: "choose a port above 1023 with \(flag), or grant CAP_NET_BIND_SERVICE"
                    default: "give \(flag) an address of this machine"
                    }
                let name = Endpoint(host: candidate.host, port: 443).authority
                failure = Failure(
                    .failed, .listen, "cannot listen on \(name):\(candidate.port): \(error.reason)", remedy: remedy)
                // Only a family that this host lacks is a reason to try the next address.
                guard error.errorNumber == EAFNOSUPPORT || error.errorNumber == EADDRNOTAVAIL else { break }
            }
        }
        throw failure
    }

    /// Each socket comes with `Connection.ownCost` reserved for it.
    func start(_ admission: Admission, deliver: @escaping (Int32) -> Void) throws(Failure) {
        try loop.watch(socket, for: .read) { [self] _ in
            for attempt in 0..<Self.acceptsPerTurn {
                switch accept(admission) {
                case .client(let client): deliver(client)
                case .nobody: return
                case .shortage:
                    // Only at the first attempt is a client known to be waiting. Epoll will report any other.
                    guard attempt == 0 else { return }
                    let isRoomComing = admission.newcomers.dropOldest(now: loop.now)
                    // The socket stays readable, and the loop would spin.
                    if !isRoomComing { pause() }
                    return
                }
            }
        }
    }

    private func accept(_ admission: Admission) -> Arrival {
        let budget = admission.budget
        let hasRoom = budget.reserve(Connection.ownCost + admission.handshakeCost, for: admission.purpose)
        guard hasRoom else { return .shortage }
        budget.release(admission.handshakeCost, for: .service)
        let client = dyad_accept(socket)
        guard client < 0 else { return .client(client) }
        let errorNumber = errno
        budget.release(Connection.ownCost, for: .service)
        return errorNumber == EAGAIN || errorNumber == ECONNABORTED ? .nobody : .shortage
    }

    /// New clients are refused from now on, unless another process has the socket too.
    func close() {
        guard state != .closed else { return }
        state = .closed
        loop.unwatch(socket)
        Glibc.close(socket)
    }

    func setSuspended(_ isSuspended: Bool) {
        guard state != .closed else { return }
        state = isSuspended ? .suspended : .open
        loop.modify(socket, to: isSuspended ? [] : .read)
    }

    private func pause() {
        loop.modify(socket, to: [])
        loop.after(Self.pause) { [self] in if state == .open { loop.modify(socket, to: .read) } }
    }
}
