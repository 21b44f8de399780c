import Basics
import Wire

/// What an inviter does at its relay besides polling and posting.
extension VerifiedQueues {
    enum Sweep {
        /// With the reason, if a joiner that has no token will be refused.
        case free(closedToGuests: RelayProblem?)
        case inUse
        case failed(Failure)
    }

    /// Empties both queues and, in the same round trip, opens them to guests.
    func sweep(then completion: @escaping (Sweep) -> Void) {
        var awaited = 3
        var outcome: Sweep?
        var refusal: RelayProblem?
        func noteAnswer() {
            awaited -= 1
            if awaited == 0 { completion(outcome ?? .free(closedToGuests: refusal)) }
        }
        for client in [incoming, outgoing] {
            client.fetch(wait: .zero) { [self] result in
                switch result {
                case .success(let blobs):
                    if !blobs.isEmpty { outcome = .inUse }
                    noteAnswer()
                case .failure(let problem):
                    close()
                    completion(.failed(problem.failure))
                }
            }
        }
        guard relay.token != nil else { return noteAnswer() }
        var unopened = 2
        for (client, right) in [(incoming, QueueClient.GuestRight.maySend), (outgoing, .mayFetch)] {
            open(client, to: right) { problem in
                refusal = refusal ?? problem
                unopened -= 1
                if unopened == 0 { noteAnswer() }
            }
        }
    }

    /// Keeps a connection ready for the first answer, and the queues open to guests. A relay forgets guests when it
    /// restarts, and in a cluster the poll sees that only of one of the two queues' relays.
    func keepReady() {
        guard relay.token != nil else { return outgoing.connectAhead() }
        besidePoll.openToGuests(who: .maySend) { _ in }
        outgoing.openToGuests(who: .mayFetch) { _ in }
    }

    private func open(
        _ client: QueueClient, to right: QueueClient.GuestRight, then completion: @escaping (RelayProblem?) -> Void
    ) {
        client.openToGuests(who: right) { problem in
            // A proxy that ends each connection after one answer has cut this request, which was behind the fetch.
            if problem?.cause == .cut { client.openToGuests(who: right, then: completion) } else { completion(problem) }
        }
    }
}
