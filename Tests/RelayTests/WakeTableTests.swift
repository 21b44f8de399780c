import Basics
import Net
import Testing

@testable import dyad_relay

@Suite struct WakeTableTests {
    @Test func aFullBacklogRefusesKnownAndUnknownAlike() throws {
        let (budget, now) = (MemoryBudget(limit: 64 << 20), Instant(milliseconds: 0))
        let phone = try PushAddress("https://push.example/x")
        let (bells, waker) = (try Bells(budget: budget), try Subscriptions(servers: [phone], budget: budget))
        let names = (0...Limits.wakeBacklog).map { Bytes(String($0).utf8) + Bytes(repeating: 0, count: 32) }
            .map { QueueName($0, at: 0) }
        for name in names.dropFirst() {
            _ = try bells.perform(.bell(name, id: name), body: [], now: now)
            _ = try bells.perform(.ring(name), body: [], now: now)
            _ = try waker.perform(.subscribe(phone), body: name.bytes, now: now)
            _ = try waker.perform(.wake, body: name.bytes, now: now)
        }
        for name in names.prefix(2) {
            #expect(throws: Refusal.wakeTableFull) { try bells.perform(.ring(name), body: [], now: now) }
            #expect(throws: Refusal.wakeTableFull) { try waker.perform(.wake, body: name.bytes, now: now) }
        }
    }

    @Test func entriesExpireUnlessRenewedAndAFullTableRefusesWithoutEvicting() throws {
        let (budget, start) = (MemoryBudget(limit: 64 << 20), Instant(milliseconds: 0))
        let names = (0..<3).map { QueueName(Bytes(repeating: $0, count: 32), at: 0) }
        var table = WakeTable<Int>(bytes: 2 * WakeTable<Int>.entryCost, budget: budget)
        #expect(try table.put(1, for: [names[0], names[1]], now: start))
        #expect(throws: Refusal.wakeTableFull) { try table.put(2, for: [names[1], names[2]], now: start) }
        #expect(names.map { table.value(for: $0, now: start) } == [1, 1, nil])

        #expect(try !table.put(3, for: [names[0]], now: start + .days(1)))
        #expect(names.map { table.value(for: $0, now: start + Wake.life) } == [3, nil, nil])
        table.sweep(now: start + Wake.life)
        #expect(table.count == 1 && budget.used == WakeTable<Int>.entryCost)
        table.sweep(now: start + .days(1) + Wake.life)
        #expect(table.count == 0 && budget.used == 0)
    }
}
