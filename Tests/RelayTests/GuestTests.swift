import Basics
import Net
import Testing

@testable import dyad_relay

/// A relay that asks for a token, with no sockets and a clock that the test sets.
private final class PrivateRelay {
    let store: Store
    private let context: ResponderContext
    var now = Instant(milliseconds: 0)

    init(limit: Int = 64 << 20) throws {
        store = Store(budget: MemoryBudget(limit: limit), lifetime: .days(1), queueRate: 0)
        var tokens = try Tokens(file: Bytes("r name=red share=1M\nb name=blue".utf8), path: "", maxMemory: limit)
        try tokens.register(with: store.budget.shares)
        context = ResponderContext(store: store, metrics: Metrics(), tokens: tokens)
    }

    func share(_ name: String) throws -> Share { try #require(store.budget.shares.share(named: name)) }

    func begin(_ bytes: Bytes) -> HTTPResponder {
        let responder = HTTPResponder(context: context, port: .relay, waiter: Waiter(worker: 0, socket: 1))
        var input = bytes[...]
        responder.receive(&input, now: now)
        return responder
    }

    func ask(_ target: String, as token: String? = nil, blobs: [Bytes] = []) -> Int? {
        let fields = token.map { "Authorization: Bearer \($0)\r\n" } ?? ""
        let responder = begin(post(target, fields: fields, body: batch(blobs)))
        responder.collect(now: now)
        return responder.status
    }

    func open(_ number: Int, for share: Share?) throws(Refusal) {
        var name = Bytes(repeating: 0, count: 24)
        name.append(bigEndian: UInt64(number))
        try store.open(QueueName(name, at: 0), for: .send, share: share, now: now)
    }
}

extension HTTPResponder {
    fileprivate var status: Int? { Int(String(decoding: nextOutput().dropFirst(9).prefix(3), as: UTF8.self)) }
}

@Suite struct GuestTests {
    private let closing = Instant(milliseconds: 15 * 60_000)

    @Test func aQueueClosesAfterFifteenMinutesHoweverMuchGuestsUseIt() throws {
        let relay = try PrivateRelay()
        #expect(relay.ask("/v1/guests?may=send", as: "r") == 204)
        relay.now = Instant(milliseconds: closing.milliseconds - 1)
        #expect(relay.ask("/v1/send", blobs: [[1]]) == 204)
        relay.now = closing
        #expect(relay.ask("/v1/send", blobs: [[2]]) == 401)
        #expect(relay.ask("/v1/send", as: "r", blobs: [blob(20_000)]) == 204)
        #expect(relay.ask("/v1/fetch", as: "r") == 200)
        relay.store.sweep(now: closing)
        #expect(try relay.store.budget.used == 0 && relay.share("red").used == 0)
    }

    @Test func aSendThatEndsAfterTheQueueClosedStoresNothing() throws {
        let relay = try PrivateRelay()
        #expect(relay.ask("/v1/guests?may=send", as: "r") == 204)
        let request = post(body: batch([blob(9)]))
        let guest = relay.begin(Bytes(request.dropLast()))
        var rest = request.suffix(1)
        guest.receive(&rest, now: closing)
        #expect(guest.status == 401 && relay.store.totals.blobs == 0)
    }

    @Test func aGuestsWaitEndsWhenTheQueueClosesAndTakesNothing() throws {
        let relay = try PrivateRelay()
        #expect(relay.ask("/v1/guests?may=fetch", as: "r") == 204)
        relay.now = Instant(milliseconds: closing.milliseconds - 1000)
        let guest = relay.begin(post("/v1/fetch?wait=55"))
        #expect(guest.poll?.end == closing)
        relay.now = closing
        #expect(relay.ask("/v1/send", as: "r", blobs: [[1]]) == 204)
        guest.collect(now: closing)
        #expect(guest.status == 401 && relay.store.totals.blobs == 1 && relay.store.totals.waiters == 0)
    }

    @Test func openingAgainRenewsTheTimeAndMovesTheChargeToTheNewOpener() throws {
        let relay = try PrivateRelay()
        #expect(relay.ask("/v1/guests?may=send", as: "r") == 204)
        let charge = try relay.share("red").used
        relay.now = Instant(milliseconds: 1)
        #expect(relay.ask("/v1/guests?may=send", as: "r") == 204)
        #expect(try charge > 0 && relay.share("red").used == charge)
        #expect(relay.ask("/v1/guests?may=fetch", as: "b") == 204)
        #expect(try relay.share("red").used == 0 && relay.share("blue").used == charge)
        relay.now = closing
        #expect(relay.ask("/v1/fetch") == 204 && relay.ask("/v1/send", blobs: [[1]]) == 401)
    }

    @Test func anOpenQueueIsSmallWhoeverSendsAndALargeOneCannotBeOpened() throws {
        let relay = try PrivateRelay()
        #expect(relay.ask("/v1/send", as: "r", blobs: [blob(16_385)]) == 204)
        #expect(relay.ask("/v1/guests?may=fetch", as: "r") == 429 && relay.ask("/v1/fetch") == 401)
        #expect(relay.ask("/v1/fetch", as: "r") == 200 && relay.ask("/v1/guests?may=fetch", as: "r") == 204)
        let statuses = [65, 64, 1].map { relay.ask("/v1/send", as: "r", blobs: Array(repeating: [1], count: $0)) }
        #expect(statuses == [413, 204, 429])
    }

    @Test func oneNameCannotTakeAllOpenQueues() throws {
        let relay = try PrivateRelay()
        let red = try relay.share("red")
        for number in 0..<Limits.openQueuesOfOneName { try relay.open(number, for: red) }
        #expect(relay.ask("/v1/guests?may=send", as: "r") == 503)
        #expect(relay.ask("/v1/guests?may=send", as: "b") == 204)
        relay.store.sweep(now: closing)
        #expect(relay.ask("/v1/guests?may=send", as: "r") == 204)
    }

    @Test func allNamesTogetherHaveALimit() throws {
        let budget = MemoryBudget(limit: 64 << 20)
        let quota = GrantQuota(budget: budget)
        for name in 0..<Limits.openQueues / Limits.openQueuesOfOneName {
            let share = budget.shares.share(named: "team\(name)")
            for _ in 0..<Limits.openQueuesOfOneName { try quota.reserve(for: share) }
        }
        #expect(throws: Refusal.tooManyOpenQueues) { try quota.reserve(for: nil) }
    }

    @Test func anOpeningThatMemoryRefusesLeavesNoCharge() throws {
        let relay = try PrivateRelay(limit: 2 << 20)
        let red = try relay.share("red")
        red.limit = 1
        #expect(throws: Refusal.shareFull) { try relay.open(1, for: red) }
        red.limit = nil
        relay.store.budget.overdraw(2 << 20, for: .storage)
        #expect(throws: Refusal.relayFull) { try relay.open(1, for: red) }
        #expect(red.used == 0 && relay.store.budget.used == 2 << 20 && relay.store.totals.openQueues == 0)
    }
}
