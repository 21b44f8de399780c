import Basics
import Glibc
import Net
import Testing

@Suite struct RouteTests {
    let relay: WatchedRelay
    let client: Client

    init() throws {
        relay = try WatchedRelay("--threads", "2")
        client = try relay.connect()
    }

    @Test func blobsComeBackOldestFirstOnceAndOnlyFromTheirQueue() throws {
        #expect(try client.send([[1], [2, 2]]) == 204)
        #expect(try client.send([[3]]) == 204)
        #expect(try client.fetch(from: 2) == [])
        #expect(try client.fetch() == [[1], [2, 2], [3]])
        #expect(try client.fetch() == [])
        #expect(try relay.metric("queues") == 0)
    }

    @Test func theRealClientCarriesAFullBatchBothWays() throws {
        let loop = try EventLoop()
        let endpoint = Endpoint(host: "127.0.0.1", port: relay.relay.port, pin: relay.relay.pin)
        let http = HTTPClient(dialer: try Dialer(loop: loop), endpoint: endpoint)
        let body = batch((0..<16).map { blob(Batch.blobLimit - 4, $0) })
        let headers = [("Dyad-Queue", queueHex(1).uppercased())]
        var results: [Result<HTTPResponse, NetError>] = []
        for (target, body) in [("/v1/send", body), ("/v1/fetch", [])] {
            http.send(
                HTTPRequest(method: "POST", target: target, headers: headers, body: body), patience: defaultPatience
            ) {
                results.append($0)
                loop.stop()
            }
            loop.run()
        }
        #expect(try results.map { try $0.get().status } == [204, 200])
        #expect(try results[1].get().body == body)
    }

    @Test func healthNeedsNothingAndHeadGetsNoBody() throws {
        try client.write("HEAD /healthz HTTP/1.1\r\n\r\nGET /healthz HTTP/1.0\r\n\r\n".utf8)
        #expect(try client.response(to: "HEAD").status == 200)
        let response = try client.response()
        #expect(response.text == "ok\n" && response.header("Cache-Control") == "no-store")
        #expect(try abs(#require(response.date) - System.unixTime) < 600)
        #expect(try client.read().isEmpty)
    }

    @Test func aWaitingFetchIsAnsweredByASendOnEitherThread() throws {
        let senders = [client, try relay.connect()]
        let reader = try relay.connect()
        for (number, sender) in senders.enumerated() {
            try reader.write(post("/v1/fetch?wait=99999999999999999999"))
            try relay.expect("waiting_fetches", toReach: 1)
            #expect(try sender.send([blob(1, number)]) == 204)
            #expect(try reader.response().blobs() == [blob(1, number)])
        }
    }

    @Test func aWaitEndsEmptyAndWhatWasPipelinedBehindItFollows() throws {
        let start = System.now
        try client.write(post("/v1/fetch?wait=1") + "GET /healthz HTTP/1.1\r\n\r\n".utf8)
        #expect(try client.response().status == 204)
        #expect(System.now - start >= .seconds(1))
        #expect(try client.response().status == 200)
    }

    @Test func aNewerFetchEndsAnOlderOne() throws {
        let older = try relay.poll()
        try client.write(post("/v1/fetch?wait=55"))
        #expect(try older.response().status == 204)
        #expect(try older.send([[7]]) == 204)
        #expect(try client.response().blobs() == [[7]])
    }

    @Test(arguments: ["", "GET /healthz HTTP/1.1\r\n\r\n"])
    func aFetchThatHungUpSwallowsNothing(pipelined: String) throws {
        let gone = try relay.poll(followedBy: Bytes(pipelined.utf8))
        // Stopped, the relay learns of the hang-up and the send at the same moment.
        relay.relay.process.signal(SIGSTOP)
        shutdown(gone.channel.socket, Int32(SHUT_RDWR))
        try client.write(post(body: batch([[7]])))
        relay.relay.process.signal(SIGCONT)
        #expect(try client.response().status == 204)
        try relay.expect("waiting_fetches", toReach: 0)
        #expect(try client.fetch() == [[7]])
    }

    @Test func manyPipelinedRequestsAreAnsweredInOrder() throws {
        let blobs = (0..<200).map { blob(1 + $0, $0) }
        try client.write(blobs.flatMap { post(body: batch([$0])) + post("/v1/fetch") })
        for blob in blobs {
            #expect(try client.response().status == 204)
            #expect(try client.response().blobs() == [blob])
        }
    }

    @Test func aProxysExpectAndChunkedBodyWork() throws {
        try client.write(head("Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n"))
        #expect(try client.read().spells("HTTP/1.1 100 Continue\r\n\r\n"))
        #expect(try client.ask("3\r\n\0\0\0\r\n3\r\n\u{2}hi\r\n0\r\n\r\n".utf8).status == 204)
        #expect(try client.fetch() == [Bytes("hi".utf8)])
    }

    @Test func refusalsCarryOneLineAndStoreNothing() throws {
        let good = batch([[1]])
        let cases: [(Bytes, Int)] = [
            (post(), 400), (post(body: good + [0, 0, 0, 0]), 400), (post(body: good + [0, 0, 0, 2, 1]), 400),
            (post(body: good + [0]), 400), (post(fields: "Dyad-Queue: \(queueHex(2))\r\n", body: good), 400),
            (Bytes("POST /v1/fetch HTTP/1.1\r\n\r\n".utf8), 400),
            (Bytes("POST /v1/fetch HTTP/1.1\r\nDyad-Queue: \(queueHex(1).dropLast())g\r\n\r\n".utf8), 400),
            (post("/v1/fetch?wait=-1"), 400), (post("/v1/fetch?wait=soon"), 400),
            (post(fields: "Transfer-Encoding: chunked\r\n", body: good), 400),
            (head("Transfer-Encoding: chunked\r\n") + "zz\r\n".utf8, 400), (Bytes("hello\r\n\r\n".utf8), 400),
            (post("/v2/send"), 404), (Bytes("GET /metrics HTTP/1.1\r\n\r\n".utf8), 404),
            (Bytes("GET /v1/fetch HTTP/1.1\r\n\r\n".utf8), 405), (post("/healthz"), 405),
            (post(body: good + batch([blob(Batch.blobLimit + 1)])), 413),
            (head("Content-Length: \(Batch.sizeLimit + 1)\r\nExpect: 100-continue\r\n"), 413),
            (post(body: blob(Batch.sizeLimit + 1)), 413),
            (head("Transfer-Encoding: chunked\r\n") + "400001\r\n".utf8 + blob(Batch.sizeLimit + 1), 413),
            (post(fields: "X: \(String(repeating: "x", count: 16384))\r\n", body: good), 431),
        ]
        for (index, (request, status)) in cases.enumerated() {
            let response = try relay.connect().ask(request)
            #expect(response.status == status, "case \(index)")
            #expect(response.body.firstIndex(of: 0x0a) == response.body.count - 1)
            #expect(response.header("Cache-Control") == "no-store")
        }
        #expect(try relay.metric("blobs_stored_total") == 0)
    }

    @Test func theMetricsPortServesNoQueue() throws {
        #expect(try relay.connectToMetrics().send([[1]]) == 404)
    }
}
