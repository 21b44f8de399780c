import Basics

@testable import Net
@testable import dyad_relay

extension Target {
    /// What a client can send to a relay, and what else it reads.
    static let relay = Self("relay", [requests, uploads, tokenFiles])
}

private let sampleBatch: Bytes = [0, 0, 0, 2, 7, 7, 0, 0, 0, 1, 9]

private func post(_ target: String, _ fields: String = "", body: Bytes = []) -> Bytes {
    ("POST \(target) HTTP/1.1\r\nDyad-Queue: \(String(repeating: "a", count: 64))\r\nAuthorization: Bearer t\r\n"
        + (fields.isEmpty ? "Content-Length: \(body.count)\r\n" : fields) + "\r\n").bytes + body
}

/// With no token.
private func visit(_ target: String, body: Bytes = []) -> Bytes {
    "POST \(target) HTTP/1.1\r\nDyad-Queue: \(String(repeating: "a", count: 64))\r\nContent-Length: \(body.count)\r\n\r\n"
        .bytes + body
}

private let conversations = [
    post("/v1/send", body: sampleBatch) + post("/v1/fetch") + post("/v1/fetch?x=1&wait=5"),
    post(
        "/v1/send", "Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n",
        body: "B;a=b\r\n".bytes + sampleBatch + "\r\n0\r\nA: b\r\n\r\n".bytes)
        + post("/v1/fetch", "Connection: a, close\r\n"),
    "GET /healthz HTTP/1.1\r\n\r\nHEAD /metrics HTTP/1.1\r\n\r\nGET /metrics HTTP/1.0\r\n\r\n".bytes,
    post("/v1/bell", "Dyad-Wake: \(Bytes(1...32).hex)\r\n") + post("/v1/ring"),
    [
        post("/v1/guests?may=send"), visit("/v1/send", body: sampleBatch), visit("/v1/fetch"),
        post("/v1/guests?x=1&may=fetch"), visit("/v1/fetch"), visit("/v1/fetch?wait=55"), visit("/v1/guests?may=send"),
    ].flatMap { $0 },
]

private let wakerConversation =
    post(
        "/v1/subscribe", "Dyad-Endpoint: https://push.example/up/a?up=1\r\nContent-Length: 32\r\n", body: Bytes(1...32))
    + post("/v1/wake", body: Bytes(1...64)) + post("/v1/unsubscribe", body: Bytes(1...32))

/// The first byte picks the port, and whether a token is needed.
private let requests = Parser(
    "requests",
    seeds: conversations.flatMap { [[0] + $0, [1] + $0] } + [[2] + conversations[2], [4] + wakerConversation]
) { input in
    let (mode, bytes) = (try accepted(input.first), Bytes(input.dropFirst()))
    let budget = MemoryBudget(limit: 8 << 20)
    let answers = try answers(to: [bytes[...]], mode: mode, budget: budget)
    try require(answers == FuzzTests.answers(to: bytes.pieces, mode: mode, budget: budget), "cuts change no answer")
    try require(budget.used == 0 && budget.shares.current.allSatisfy { $0.used == 0 }, "all memory is given back")
    _ = try accepted(answers.firstRange(of: "HTTP/1.1 200".bytes))
}

/// Does what a `Connection` does, and lets each wait run out.
private func answers(to pieces: [ArraySlice<UInt8>], mode: UInt8, budget: MemoryBudget) throws -> Bytes {
    let store = Store(budget: budget, lifetime: .minutes(2), queueRate: 0)
    var tokens = mode & 1 == 0 ? nil : try Tokens(file: "t name=n share=1M".bytes, path: "", maxMemory: budget.limit)
    try tokens?.register(with: budget.shares)
    let port = [Port.relay, .metrics, .waker][Int(mode / 2 % 3)]
    // A desk only notes what is to be sent, and nothing here sends it.
    let desk: any WakeDesk =
        try port == .waker
        ? Subscriptions(servers: [PushAddress("https://push.example/up")], budget: budget) : Bells(budget: budget)
    let context = ResponderContext(store: store, metrics: Metrics(), tokens: tokens, desk: desk)
    let responder = HTTPResponder(context: context, port: port, waiter: Waiter(worker: 0, socket: 1))
    var (output, now) = (Bytes(), Instant(milliseconds: 0))
    for var piece in pieces {
        while !piece.isEmpty, !responder.isClosing {
            responder.receive(&piece, now: now)
            if let poll = responder.poll {
                now = poll.end
                responder.collect(now: now)
            }
            while case let next = responder.nextOutput(), !next.isEmpty {
                output += next
                responder.didWrite(next.count)
            }
        }
    }
    responder.end()
    store.sweep(now: now + .days(1))
    desk.sweep(now: now + Wake.life)
    let totals = store.totals
    try require(totals.blobs + totals.waiters + totals.openQueues + desk.count == 0, "nothing stays for ever")
    // The totals include the memory in use, which is not a matter of the requests alone.
    return port != .metrics ? output : Bytes(output.prefix(12))
}

private let uploads = Parser("uploads", seeds: [sampleBatch]) { input in
    var upload = Upload(budget: MemoryBudget(limit: 8 << 20))
    for piece in input.pieces { upload.receive(piece) }
    let list = try? upload.finish()
    try require(list?.count == (try? Batch.blobs(in: input))?.count, "relay and client agree on what a batch is")
    var output = Bytes()
    while try !accepted(list).isEmpty { list?.drain(into: &output, upTo: output.count + 9) }
    try require(output == input, "a batch leaves as it came")
}

private let tokenFiles = Parser(
    "token files", seeds: ["# staff\nt\nu # note\nv name=a share=1.5M\nw NAME=b\tshare=25% # c\nx name=a\n".bytes]
) { input in
    let shares = Shares()
    var tokens = try Tokens(file: input, path: "", maxMemory: 1 << 28)
    try tokens.register(with: shares)
    for share in shares.current {
        try require(!share.name.utf8.contains { $0 <= 0x22 || $0 == 0x5c }, "a name cannot break out of its label")
        let isAdmitted = (try? [tokens.admit(authorization: ("Bearer " + share.name).bytes[...])]) != nil
        try require(!isAdmitted, "no name is a token")
    }
}
