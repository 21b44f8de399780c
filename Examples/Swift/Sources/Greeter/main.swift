// Uses both libraries: runs a Noise handshake in memory, then greets a contact and prints the answer.
// Usage: swift run Greeter NAME

import DyadKit
import Glibc
import Noise

func passThroughNoise(_ text: String) throws -> String {
    let keys = [try PresharedKey((0..<32).map { _ in .random(in: 0...255) })]
    var initiator = try HandshakeState(.xxPSK2, role: .initiator, localStatic: KeyPair(), presharedKeys: keys)
    var responder = try HandshakeState(.xxPSK2, role: .responder, localStatic: KeyPair(), presharedKeys: keys)
    _ = try responder.readMessage(initiator.writeMessage())
    _ = try initiator.readMessage(responder.writeMessage())
    _ = try responder.readMessage(initiator.writeMessage())
    var (sender, receiver) = (try initiator.split().initiatorToResponder, try responder.split().initiatorToResponder)
    return String(decoding: try receiver.decrypt(sender.encrypt(Array(text.utf8))), as: UTF8.self)
}

guard CommandLine.arguments.count == 2, let name = CommandLine.arguments.last else {
    print("usage: Greeter NAME")
    exit(2)
}
do {
    let dyad = try Dyad()
    try await dyad.send(passThroughNoise("Hello from Swift"), to: name, until: .delivered)
    for try await message in try await dyad.messages(from: name) {
        print("\(message.contact): \(String(reflecting: message.text ?? "(not text)"))")
        try await dyad.acknowledge(message)
        break
    }
} catch let error as DyadError {
    print(error)
    exit(error.status)
}
