import API
import Basics
import Glibc
import Pair

/// What happens to messages when the open vault closes in good order: at `stop`, `lock --all` or a signal.
extension Daemon {
    enum Closing {
        /// What is not read yet is left as letters.
        case orderly
        /// Messages are given up.
        case forced

        /// The longest wait for relays. The longer is within the 10 s that container runtimes allow after SIGTERM.
        fileprivate var patience: Duration { self == .orderly ? .seconds(8) : .seconds(3) }
    }

    /// The longest wait for relays under `--leave`, after which the call is refused and the letters go on.
    private static let leavingPatience = Duration.seconds(30)
    private static let checkInterval = Duration.milliseconds(5)

    func stop(_ call: TypedCall<RPC.Stop>) throws(Failure) -> RPC.Stop.Result? {
        let isForced = call.parameters.force
        try whenNothingIsLost(by: "stopping", for: call, leaving: call.parameters.leave, isForced: isForced) { [self] in
            shutDown(isForced ? .forced : .orderly, knowingly: true)
            call.succeed(RPC.Stop.Result(isStopped: true, pid: Int(getpid())))
        }
        return nil
    }

    /// Runs `close`, now or once the letters are left, unless the call fails instead.
    func whenNothingIsLost(
        by action: String, for call: Call, leaving: Bool, isForced: Bool, _ close: @escaping () -> Void
    ) throws(Failure) {
        guard leaving, !isStopping else {
            if !isForced { try checkNothingIsLost(by: action, mayLeave: true) }
            return close()
        }
        leaveOnRequest()
        awaitLetters(atMost: Self.leavingPatience) { [self] in
            takeStep(of: call) { () throws(Failure) in
                if !isForced { try checkAllIsLeft(before: action) }
                close()
            }
        }
    }

    /// Anyone at the keyboard can stop a locked daemon, so that is no request to leave what requires a verified device.
    func leaveOnRequest() { deviceToChange().leaveUnread(isAsked: !isLocked) }

    /// Does the last that the open vault does for its letters, and then runs `close`.
    func finishLetters(_ closing: Closing, then close: @escaping () -> Void) {
        let device = deviceToChange()
        if closing == .orderly { device.leaveUnread() }
        device.putLettersBack()
        openVault.wakeUps.hurryRings()
        awaitLetters(atMost: closing.patience, then: close)
    }

    private func awaitLetters(atMost patience: Duration, then body: @escaping () -> Void) {
        let giveUp = loop.now + patience
        func check() {
            guard view.isLeavingLetters || openVault.wakeUps.isRinging, loop.now < giveUp else { return body() }
            loop.after(Self.checkInterval, check)
        }
        advance()
        check()
    }

    /// A sender may stop once its messages are delivered, and a receiver once it has read them. Between them, the
    /// two rules never lose one. A letter is lost if its relay is, so it is enough only for a sender that asked for one.
    func checkNothingIsLost(by action: String, mayLeave: Bool = false) throws(Failure) {
        let queued = peers.reduce(0) { $0 + $1.queued - $1.leftOnRequest }
        let unread = unreadLiveCount
        guard queued + unread > 0 else { return }
        let remedy: String
        if mayLeave, !isLocked, unread == 0, view.unleftMessages.isEmpty {
            remedy = "a relay holds them as letters, so add --leave if that is enough; or wait for them to be delivered"
        } else {
            let leave = mayLeave && (queued > 0 || isLocked) ? "leave them at a relay with --leave, " : ""
            remedy = "read them with 'dyad recv', wait for them to be delivered, \(leave)or give them up with --force"
        }
        throw Failure(
            .failed, .wouldLoseMessages,
            "\(action) could lose messages" + (isLocked ? "" : ": \(queued) not yet delivered, \(unread) unread"),
            remedy: remedy)
    }

    private func checkAllIsLeft(before action: String) throws(Failure) {
        let unleft = view.unleftMessages
        guard !unleft.isEmpty || unreadLiveCount > 0 else { return }
        var cause = "\(action) could lose messages"
        var remedy = "read them with 'dyad recv'"
        if isLocked {
            remedy = "see why after 'dyad unlock'"
        } else if let first = unleft.first {
            let obstacle = first.obstacle?.failure(for: name(first.contact))
            cause += ": \(unleft.reduce(0) { $0 + $1.count }) neither delivered nor left; "
            cause += obstacle?.cause ?? "no relay of \(name(first.contact)) has taken them yet"
            remedy = obstacle?.remedy ?? "try again"
        } else {
            cause += ": \(unreadLiveCount) unread"
        }
        throw Failure(.failed, .wouldLoseMessages, cause, remedy: remedy + "; or give them up with --force")
    }

    private var peers: [PeerStatus] { view.pairings.contacts.compactMap { view.status(of: $0.id) } }

    /// An unread letter has a copy at the relay, which the next start fetches.
    private var unreadLiveCount: Int { peers.reduce(0) { $0 + $1.unread - $1.unreadLetters } }
}
