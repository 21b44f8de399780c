// Exercises DyadKit from outside its package, so only what is public can be used. test_examples.py builds and runs it.
// Usage: KitCheck HOME HOME RELAY

import DyadKit

func check(_ holds: Bool, line: UInt = #line) { precondition(holds, line: line) }

func kind(ofFailure body: () async throws -> Void) async -> String? {
    do { try await body() } catch { return (error as? DyadError)?.kind }
    return nil
}

func eventually(_ condition: () async throws -> Bool) async throws {
    while try await !condition() { try await Task.sleep(for: .milliseconds(10)) }
}

func first<Element>(_ stream: AsyncThrowingStream<Element, any Error>) async throws -> Element? {
    try await stream.first { _ in true }
}

func isCancellation<Value>(_ task: Task<Value, any Error>) async -> Bool {
    task.cancel()
    if case .failure(let error) = await task.result { return error is CancellationError }
    return false
}

func run(homes: [String], relay: String) async throws {
    let (alice, bob) = (try Dyad(home: homes[0]), try Dyad(home: homes[1]))
    check(await kind { _ = try await Dyad(home: homes[0], program: nil).contacts() } == "not-running")
    check(await kind { _ = try await Dyad(home: homes[0], program: homes[0] + "/absent").contacts() } == "no-program")
    check(await kind { _ = try await Dyad(home: "/dev/null/home").contacts() } == "system")
    check(try await alice.contacts().isEmpty)
    check(await kind { try await alice.send("hello", to: "nobody") } == "no-such-contact")
    check(await kind { try await alice.call("nonsense") } == "no-such-method")
    print("starts the daemon, and names failures")

    let abandoned = Task { try await alice.invite("carol", relays: [relay]) { _ in } }
    try await eventually { try await alice.call("status")["codes"].array?.count == 1 }
    check(await isCancellation(abandoned))
    try await eventually { try await alice.call("status")["codes"] == [] }
    print("cancelling revokes a code")

    let events = try await bob.events()
    var joined: Pairing?
    let invited = try await alice.invite("bob", relays: [relay]) { joined = try await bob.join("alice", code: $0) }
    check(invited.sas == joined?.sas)
    try await alice.verify("bob", sas: invited.sas)
    check(try await alice.contacts().map(\.isVerified) == [true])
    check(try await events.first { $0.name == "paired" }?.contact == "alice")
    check(try await bob.events().first { $0.name == "paired" }?.contact == "alice")
    print("pairs, and sees events as they come and afterwards")

    let body = (0..<1 << 20).map { UInt8(truncatingIfNeeded: $0) }
    let id = try await alice.send(body, to: "bob", until: .delivered)
    guard let message = try await first(bob.messages()) else { return check(false) }
    check(message.id == id && message.body == body && message.text == nil)
    check(try await first(bob.messages(from: "alice")) == message)
    check(try await [bob.acknowledge(message), bob.acknowledge(message)] == [true, false])
    print("a message stays until it is acknowledged")

    // More waits than Swift has threads.
    let waits = (0..<40).map { number in Task { try await alice.send("\(number)", to: "bob", until: .read) } }
    try await eventually { try await bob.call("recv", ["peek": true])["messages"].array?.count == waits.count }
    check(await isCancellation(waits[0]))
    var texts: Set<String?> = []
    for try await message in try await bob.messages().prefix(waits.count) {
        texts.insert(message.text)
        try await bob.acknowledge(message)
    }
    for wait in waits.dropFirst() { _ = try await wait.value }
    check(texts == Set(waits.indices.map { "\($0)" }))
    print("waits run side by side, and a cancelled one leaves its message queued")

    try await eventually { try await alice.call("status")["contacts"].array?.first?["letters"] == "ready" }
    try await bob.call("stop")
    try await eventually { await kind { _ = try await Dyad(home: homes[1], program: nil).contacts() } == "not-running" }
    check(await kind { try await alice.leave(body, for: "bob") } == "message-too-large")
    let letterID = try await alice.leave("for later", for: "bob")
    try await alice.call("stop")
    guard let letter = try await first(bob.messages()) else { return check(false) }
    check(letter.id == letterID && letter.text == "for later" && letter.isLetter && letter.sent != nil)
    check(!message.isLetter && !letter.isBySendKey && letter.from == nil)
    try await bob.acknowledge(letter)
    check(try await bob.createSendKey("ci", relays: [relay]).starts(with: "dyadkey1"))
    check(try await bob.sendKeys() == ["ci"])
    try await bob.revokeSendKey("ci")
    check(await kind { try await bob.revokeSendKey("ci") } == "no-such-key")
    print("leaves a letter, and makes and revokes a send key")

    let spoken = try await bob.inviteByWords("spoken", relays: [relay]) { code, warning in
        let parts = code.split(separator: "@").map(String.init)
        check(warning == nil && parts[0].split(separator: "-").count == 4)
        joined = try await alice.join("spoken", code: parts[0], relay: parts[1])
    }
    check(spoken.sas == joined?.sas)
    print("pairs by four words")

    let orphaned = try await bob.messages()
    try await bob.call("stop", ["force": true])
    check(await ["daemon-ended", "stopping"].contains(kind { _ = try await first(orphaned) }))
    print("a reader hears that the daemon has gone")
}

try await run(homes: Array(CommandLine.arguments[1...2]), relay: CommandLine.arguments[3])
