import Basics
import Foundation
import Noise
import Testing

/// One published handshake, with Cacophony's field names.
private struct Vector: Decodable {
    struct Message: Decodable { let payload, ciphertext: String }

    let protocolName: String
    var initPrologue, initStatic, initEphemeral, initRemoteStatic: String?
    var respPrologue, respStatic, respEphemeral, respRemoteStatic: String?
    var initPsks, respPsks: [String]?
    var handshakeHash: String?
    var messages: [Message] = []

    /// The files differ in who sends after the handshake: Cacophony goes on alternating, and flynn/noise starts again.
    func check(restartingTurns: Bool) throws {
        let name = protocolName.split(separator: "_")
        try #require(name.dropFirst(2) == ["25519", "ChaChaPoly", "SHA256"])
        let pattern = try #require(HandshakePattern(named: String(name[1])))
        var sides = [
            try state(pattern, .initiator, initPrologue, initStatic, initEphemeral, initRemoteStatic, initPsks),
            try state(pattern, .responder, respPrologue, respStatic, respEphemeral, respRemoteStatic, respPsks),
        ]
        let count = pattern.messages.count
        try #require(messages.count > count)
        for (index, message) in messages.prefix(count).enumerated() {
            let written = try sides[index % 2].writeMessage(payload: bytes(message.payload))
            let read = try sides[1 - index % 2].readMessage(bytes(message.ciphertext))
            #expect(written.hex == message.ciphertext && read.hex == message.payload, "\(protocolName), \(index)")
        }
        var transports = [try sides[0].split(), try sides[1].split()]
        if let handshakeHash {
            #expect(transports.allSatisfy { $0.handshakeHash.hex == handshakeHash }, "\(protocolName)")
        }
        for (index, message) in messages.enumerated().dropFirst(count) {
            let sender = count == 1 ? 0 : (restartingTurns ? index - count : index) % 2
            let cipher = sender == 0 ? \HandshakeState.Transport.initiatorToResponder : \.responderToInitiator
            let written = try transports[sender][keyPath: cipher].encrypt(bytes(message.payload))
            let read = try transports[1 - sender][keyPath: cipher].decrypt(bytes(message.ciphertext))
            #expect(written.hex == message.ciphertext && read.hex == message.payload, "\(protocolName), \(index)")
        }
    }

    private func state(
        _ pattern: HandshakePattern, _ role: HandshakeState.Role, _ prologue: String?, _ local: String?,
        _ ephemeral: String?, _ remote: String?, _ psks: [String]?
    ) throws -> HandshakeState {
        try HandshakeState(
            pattern, role: role, prologue: bytes(prologue ?? ""),
            localStatic: local.map { try KeyPair(privateKey: bytes($0)) },
            ephemeral: ephemeral.map { try KeyPair(privateKey: bytes($0)) } ?? KeyPair(),
            remoteStatic: remote.map(bytes), presharedKeys: (psks ?? []).map { try PresharedKey(bytes($0)) })
    }

    private func bytes(_ hex: String) throws -> Bytes { try #require(Bytes(hex: hex)) }
}

private let directory = System.environment("DYAD_PUBLIC_VECTORS")

@Suite(.enabled(if: directory != nil, "DYAD_PUBLIC_VECTORS is not set"))
struct PublicVectorTests {
    private func contents(of name: String) throws -> Bytes {
        try Files.read(try #require(directory) + "/" + name, limit: 1 << 20)
    }

    @Test func everyCacophonyVectorIsReproducedFromBothSides() throws {
        let decoder = JSONDecoder()
        decoder.keyDecodingStrategy = .convertFromSnakeCase
        let file = try decoder.decode([String: [Vector]].self, from: Data(contents(of: "noise-cacophony.json")))
        let vectors = try #require(file["vectors"])
        #expect(vectors.count == 59 && vectors.allSatisfy { $0.handshakeHash != nil })
        for vector in vectors { try vector.check(restartingTurns: false) }
    }

    @Test func everyFlynnVectorIsReproducedFromBothSides() throws {
        let text = String(decoding: try contents(of: "noise-flynn.txt"), as: UTF8.self)
        let vectors = try text.split(separator: "\n\n").map { block in
            let lines = block.split(separator: "\n").map { $0.components(separatedBy: "=") }
            let values = Dictionary(uniqueKeysWithValues: lines.map { ($0[0], $0[1]) })
            var vector = Vector(protocolName: try #require(values["handshake"]))
            (vector.initStatic, vector.respStatic) = (values["init_static"], values["resp_static"])
            (vector.initEphemeral, vector.respEphemeral) = (values["gen_init_ephemeral"], values["gen_resp_ephemeral"])
            (vector.initPrologue, vector.respPrologue) = (values["prologue"], values["prologue"])
            vector.initPsks = values["preshared_key"].map { [$0] }
            vector.respPsks = vector.initPsks
            while case let name = "msg_\(vector.messages.count)_", let payload = values[name + "payload"] {
                vector.messages.append(.init(payload: payload, ciphertext: try #require(values[name + "ciphertext"])))
            }
            return vector
        }
        #expect(vectors.count == 36 && vectors.contains { $0.protocolName.contains("_XXpsk2_") })
        for vector in vectors { try vector.check(restartingTurns: true) }
    }
}
