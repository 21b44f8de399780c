import API
import Basics
import Pair

/// A client that hears of one message that it sent, until that reaches its goal, is read or fails.
struct WaitingSender {
    enum Goal { case left, leftOrDelivered, delivered, read }

    let client: Client
    let goal: Goal
    var state = MessageState.queued

    /// Others are told nothing about letters, since they may take the next notification for the one they asked for.
    fileprivate var awaitsLetter: Bool { goal == .left || goal == .leftOrDelivered }

    fileprivate var isDone: Bool {
        switch state {
        case .queued: false
        case .delivered: goal == .delivered || goal == .leftOrDelivered
        case .read, .failed: true
        }
    }
}

extension Daemon {
    func tellSender(of id: MessageID, _ state: MessageState) {
        guard var sender = openVault.waiters.senders[id] else { return }
        sender.state = state
        sender.client.notify(RPC.MessageState(id, state))
        openVault.waiters.senders[id] = sender.isDone ? nil : sender
    }

    func tellSenderOfLetter(_ id: MessageID) {
        guard let sender = openVault.waiters.senders[id], sender.awaitsLetter else { return }
        var news = RPC.MessageState(id, sender.state)
        news.isLeft = true
        sender.client.notify(news)
        openVault.waiters.senders[id] = nil
    }

    /// The message stays queued, and may yet be left or delivered.
    func tellSender(of id: MessageID, cannotLeave obstacle: Failure) {
        guard let sender = openVault.waiters.senders[id], sender.awaitsLetter else { return }
        var news = RPC.MessageState(id, sender.state)
        news.obstacle = obstacle
        sender.client.notify(news)
    }
}
