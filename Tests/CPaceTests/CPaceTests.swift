import Basics
import Foundation
import Primitives
import Support
import Testing

@testable import CPace

private let directory = System.environment("DYAD_PUBLIC_VECTORS")

@Suite(.enabled(if: directory != nil, "DYAD_PUBLIC_VECTORS is not set"))
struct CPaceVectorTests {
    private let vectors: [String: Any]

    init() throws {
        let file = try Files.read(try #require(directory) + "/cpace-ristretto255.json", limit: 1 << 20)
        vectors = try #require(JSONSerialization.jsonObject(with: Data(file)) as? [String: Any])
    }

    private func value(_ path: String...) throws -> Bytes {
        let text = try #require(path.reduce(vectors as Any?) { ($0 as? [String: Any])?[$1] } as? String)
        return try #require(Bytes(hex: text))
    }

    @Test func theDraftsRunIsReproducedFromBothSides() throws {
        func party(_ role: CPace.Role, _ scalar: String, _ data: String) throws -> CPace {
            try CPace(
                role, password: Secret(copying: value("G_Coffee25519", "PRS")), channel: value("G_Coffee25519", "CI"),
                sessionID: value("G_Coffee25519", "sid"), associatedData: value("G_Coffee25519", data),
                randomness: Secret(copying: value("G_Coffee25519", scalar)))
        }
        let (a, b) = (try party(.initiator, "ya", "ADa"), try party(.responder, "yb", "ADb"))
        #expect(
            try [a.message.share, b.message.share] == [value("G_Coffee25519", "Ya"), value("G_Coffee25519", "Yb")])
        let key = try value("G_Coffee25519", "ISK_IR")
        #expect(try [a.sessionKey(with: b.message).revealed, b.sessionKey(with: a.message).revealed] == [key, key])
    }

    @Test func theGeneratorIsReproducedAtEachStep() throws {
        let password = Secret(copying: try value("generator", "PRS"))
        let (channel, id) = (try value("generator", "CI"), try value("generator", "sid"))
        let string = CPace.generatorString(password: password, channel: channel, sessionID: id)
        #expect(try string.revealed == value("generator", "generator_string(G.DSI,PRS,CI,sid,H.s_in_bytes)"))
        #expect(try SHA512.hash(string).revealed == value("generator", "hash result"))
        let generator = CPace.generator(password: password, channel: channel, sessionID: id)
        #expect(try generator.revealed == value("generator", "encoded generator g"))
    }

    @Test func theValidPointIsMultipliedAndTheInvalidOnesAreRefused() throws {
        let scalar = Secret(copying: try value("G_Coffee25519_points", "Valid", "s"))
        let product = try Ristretto255.multiply(
            Secret(copying: value("G_Coffee25519_points", "Valid", "X")), by: scalar)
        #expect(try product.revealed == value("G_Coffee25519_points", "Valid", "G.scalar_mult_vfy(s,X)"))
        for name in ["Invalid Y1", "Invalid Y2"] {
            let point = Secret(copying: try value("G_Coffee25519_points", name))
            #expect(throws: CryptoError.badKey) { try Ristretto255.multiply(point, by: scalar) }
        }
    }

    @Test func stringsAreJoinedAsTheDraftJoinsThem() throws {
        #expect(try CPace.lvCat([]) == value("prepend_len", "prepend_len(b'')"))
        #expect(try CPace.lvCat(Bytes(0..<127)) == value("prepend_len", "prepend_len(bytes(range(127)))"))
        #expect(try CPace.lvCat(Bytes(0..<128)) == value("prepend_len", "prepend_len(bytes(range(128)))"))
        let joined = CPace.lvCat(Bytes("1234".utf8), Bytes("5".utf8), [], Bytes("678".utf8))
        #expect(try joined == value("lv_cat", "lv_cat(b'1234',b'5',b'',b'678')"))
        let transcript = CPace.transcript(
            .init(share: Bytes("3456".utf8), associatedData: Bytes("PartyA".utf8)),
            .init(share: Bytes("2345".utf8), associatedData: Bytes("PartyB".utf8)))
        #expect(try transcript == value("transcript_ir", "transcript_ir(b'3456',b'PartyA',b'2345',b'PartyB')"))
    }
}

@Suite struct CPaceTests {
    private let entropy = SeededEntropy(1)

    private func party(_ role: CPace.Role, password: Bytes = [1], channel: Bytes = [2], id: Bytes = [3]) throws -> CPace
    {
        try CPace(
            role, password: Secret(copying: password), channel: channel, sessionID: id, randomness: entropy.secret())
    }

    @Test func theKeysAgreeOnlyIfPasswordChannelSessionAndRolesDo() throws {
        let a = try party(.initiator)
        let others = [
            try party(.responder), try party(.responder, password: [9]), try party(.responder, channel: [9]),
            try party(.responder, id: [9]), try party(.initiator),
        ]
        let agreements = try others.map { try a.sessionKey(with: $0.message) == $0.sessionKey(with: a.message) }
        #expect(agreements == [true, false, false, false, false])
    }

    @Test func theIdentityASecondEncodingAndAWrongSizeAreRefused() throws {
        let (a, good) = (try party(.initiator), try party(.responder).message.share)
        for share in [Bytes(repeating: 0, count: 32), good.dropLast() + [good[31] | 0x80], Bytes(good.dropLast()), []] {
            #expect(throws: CryptoError.badKey) { try a.sessionKey(with: .init(share: share)) }
        }
    }
}
