import Basics
import Glibc
import Net

/// One end of a Unix socket that carries short messages between the relay's processes.
final class Link {
    /// The letters never change their meaning, since the two ends may be of any two versions. Others are ignored.
    enum Word: Unicode.Scalar {
        /// Orders, for the process that serves.
        case reload = "H"
        case upgrade = "U"
        case upgradeIfChanged = "C"
        case stop = "T"
        /// Its reports. The first three have a text for the operator.
        case upgraded = "u"
        case unchanged = "n"
        case failed = "f"
        case stopped = "s"
        /// The steps of an upgrade, said by the new program and the old one in turn.
        case ready = "1"
        case written = "2"
        case restored = "3"
        case go = "4"
    }

    struct Message {
        let word: Word
        var body = Bytes()

        var text: String { String(decoding: body, as: UTF8.self) }
    }

    private enum Arrival {
        case message(Message)
        case nothing
        case end
    }

    private static let sizeLimit = 8192

    let socket: Int32
    private var loop: EventLoop?
    private var isClosed = false

    init(socket: Int32) { self.socket = socket }

    deinit { close() }

    static func pair() throws(Failure) -> (Link, Link) {
        var ends: [Int32] = [-1, -1]
        let type = Int32(SOCK_SEQPACKET.rawValue | SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue)
        guard socketpair(AF_UNIX, type, 0, &ends) == 0 else { throw .system("make a pair of sockets") }
        return (Link(socket: ends[0]), Link(socket: ends[1]))
    }

    /// False if the other end has gone, or has left very many messages unread.
    @discardableResult
    func send(_ word: Word, _ body: Bytes = []) -> Bool {
        let bytes = [UInt8(ascii: word.rawValue)] + body.prefix(Self.sizeLimit - 1)
        return !isClosed && Glibc.send(socket, bytes, bytes.count, Int32(MSG_NOSIGNAL)) == bytes.count
    }

    /// `receive` gets nil, and the link closes, when the other end has gone.
    func watch(on loop: EventLoop, _ receive: @escaping (Message?) -> Void) throws(Failure) {
        try loop.watch(socket, for: .read) { [self] _ in
            switch read() {
            case .message(let message): receive(message)
            case .nothing: break
            case .end:
                close()
                receive(nil)
            }
        }
        self.loop = loop
    }

    /// Blocks. Nil if the other end has gone, or the deadline came first.
    func awaitMessage(until deadline: Instant? = nil) -> Message? {
        while Descriptor(socket, name: "").wait(for: POLLIN, until: deadline) {
            switch read() {
            case .message(let message): return message
            case .nothing: continue
            case .end: return nil
            }
        }
        return nil
    }

    func close() {
        guard !isClosed else { return }
        isClosed = true
        loop.take()?.unwatch(socket)
        Glibc.close(socket)
    }

    private func read() -> Arrival {
        var buffer = Bytes(repeating: 0, count: Self.sizeLimit)
        let count = recv(socket, &buffer, buffer.count, 0)
        // A reset is reported once, ahead of any messages that came before it.
        if count < 0, [EAGAIN, EINTR, ECONNRESET].contains(errno) { return .nothing }
        guard count > 0 else { return .end }
        guard let word = Word(rawValue: Unicode.Scalar(buffer[0])) else { return .nothing }
        return .message(Message(word: word, body: Bytes(buffer[1..<count])))
    }
}
