import Basics
import Glibc
import Net
import Testing

@Suite struct LimitTests {
    @Test func aQueueHolds4096Blobs() throws {
        let relay = try RunningRelay()
        let client = try Client(relay)
        #expect(try client.send(Array(repeating: [1], count: 4095)) == 204)
        let refusal = try client.ask(post(body: batch([[2], [2]])))
        #expect(refusal.status == 429 && refusal.retryAfter != nil)
        #expect(try client.send([[3]]) == 204)
        #expect(try client.fetch() == Array(repeating: [1], count: 4095) + [[3]])
        withExtendedLifetime(relay) {}
    }

    @Test func aQueueHolds16MiBAndGivesThemOutIn4MiBBatches() throws {
        let relay = try WatchedRelay()
        let client = try relay.connect()
        for number in 0..<64 { try #require(try client.send([blob(Batch.blobLimit, number)]) == 204) }
        #expect(try client.send([[1]]) == 429)
        #expect(try client.send([[1]], to: 2) == 204)
        let batches = try (0..<5).map { _ in try client.fetch().map { Int($0[0]) } }
        #expect(batches.map(\.count) == [15, 15, 15, 15, 4] && batches.flatMap { $0 } == Array(0..<64))
        #expect(try relay.metric("blobs") == 1)
    }

    @Test func aQueueThatIsTooFastIsSlowedAlone() throws {
        let relay = try WatchedRelay("--queue-rate", "2")
        let client = try relay.connect()
        try client.write((0..<20).flatMap { _ in post("/v1/fetch") })
        let responses = try (0..<20).map { _ in try client.response() }
        #expect(responses.prefix(2).allSatisfy { $0.status == 204 })
        #expect(responses.contains { $0.status == 429 && $0.retryAfter == .seconds(1) })
        #expect(try client.send([[1]], to: 2) == 204)
        #expect(try relay.metric("blobs") == 1)
    }

    @Test func aFullRelayRefusesKeepsWhatItHasAndRecovers() throws {
        let relay = try WatchedRelay("--max-memory", "2M")
        let client = try relay.connect()
        let accepted = try (0..<64).prefix { try client.send([blob(50_000, $0)], to: $0) == 204 }
        #expect((25...40).contains(accepted.count))
        let refusal = try relay.connect().ask(post(queue: 99, body: batch([blob(100_000)])))
        #expect(refusal.status == 503 && refusal.retryAfter != nil)
        #expect(try relay.metric("memory_used_bytes") <= 2 << 20)

        let reader = try relay.connect()
        for queue in accepted { #expect(try reader.fetch(from: queue) == [blob(50_000, queue)]) }
        #expect(try client.send([blob(Batch.blobLimit)]) == 204)
    }

    @Test func abandonedUploadsAndAnswersCountUntilTheirConnectionsEnd() throws {
        let relay = try WatchedRelay("--queue-rate", "0")
        let (idle, body) = (try relay.metric("memory_used_bytes"), batch(Array(repeating: blob(200_000), count: 20)))
        let (uploader, reader) = (try relay.connect(), try relay.connect())
        try #require(try reader.ask(post(body: body)).status == 204)
        try reader.write(post("/v1/fetch"))
        try relay.expect("blobs", toReach: 0)
        try uploader.write(post(body: body).dropLast())
        try eventually { try relay.metric("memory_used_bytes") > body.count + (1 << 20) }

        for client in [uploader, reader] { shutdown(client.channel.socket, Int32(SHUT_RDWR)) }
        _ = (consume uploader, consume reader)
        try relay.expect("memory_used_bytes", toReach: idle)
        #expect(try relay.metric("blobs") == 0)
    }

    @Test func anUnfetchedBlobExpires() throws {
        let relay = try WatchedRelay("--ttl", "50ms")
        #expect(try relay.connect().send([[1]]) == 204)
        try relay.expect("blobs_expired_total", toReach: 1)
        #expect(try relay.connect().fetch() == [])
    }

    @Test func stalledAndIdleClientsAreDroppedButAWaitingOneIsNot() throws {
        let relay = try WatchedRelay("--client-timeout", "400ms")
        let waiting = try relay.poll()
        var stalled = [try Client(port: relay.relay.port)]
        for start in [
            [], Bytes("POST /v1".utf8), Bytes(post(body: batch([[1]])).dropLast()), post("/v1/fetch", queue: 2),
        ] {
            stalled.append(try relay.connect())
            try stalled.last?.write(start)
        }
        #expect(try stalled.last?.response().status == 204)
        for client in stalled { #expect(try client.read().isEmpty) }
        #expect(try relay.connect().send([[7]]) == 204)
        #expect(try waiting.response().blobs() == [[7]])
    }

    @Test func runningOutOfDescriptorsOnlyMakesClientsWait() throws {
        let process = try Child(
            "sh", ["-c", "ulimit -n 24; exec \"$0\" --plain --listen 127.0.0.1:0", RunningRelay.program])
        let port = try #require(process.nextLine().split(separator: ":").last.flatMap { UInt16($0) })
        var clients = try (0..<40).map { _ in try Client(port: port) }
        for client in clients { try client.write("GET /healthz HTTP/1.1\r\n\r\n".utf8) }
        while !clients.isEmpty { #expect(try clients.removeFirst().response().status == 200) }
        #expect(process.isRunning)
    }
}
