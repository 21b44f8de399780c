import Basics
import Primitives
import Services
import Simulation
import Support
import Wire

@testable import Pair

extension Target {
    /// Everything inside an envelope, each format on its own, and the local network's stream.
    static let frames = Self(
        "frames",
        [
            envelopes, labels, localStreams,
            .roundTrip(
                "handshake frames",
                seeds: try Vectors.hex("handshake-classical", "first", "second", "third")
                    + [HandshakeFrame(attempt: sampleKey.revealed, .refused(.codeUsed)).envelope.payload]
            ) { try HandshakeFrame($0).envelope.payload },
            .roundTrip("resets", seeds: [[1, 1, 7, 2, 0]]) { try ResetRequest(Fields($0)).envelope.payload },
            .roundTrip("packets", seeds: try Vectors.hex("packet", "bytes") + Vectors.hex("letter-terms", "packet")) {
                try Packet($0).encoded
            },
            .roundTrip("statements", seeds: try sampleStatements()) { try Statement(Fields($0)).fields.encoded },
            .roundTrip("prekey offers", seeds: try Vectors.hex("sealed", "offer")) { try PrekeyOffer($0).encoded },
            .roundTrip("file records", seeds: fileRecords.map(\.encoded)) {
                // Bytes of a name that are not UTF-8 grow when they are replaced. Names are only ever read.
                guard case .offer(let id, let size, let name) = try FileRecord($0) else {
                    return try FileRecord($0).encoded
                }
                return FileRecord.offer(id: id, size: size, name: FileRecord.safeName(name)).encoded
            },
            .roundTrip("safe records", seeds: try Vectors.hex("safe", "records")) { try SafeRecord($0).encoded },
            .roundTrip("move records", seeds: try Vectors.hex("move", "stance", "list", "chunk", "luggage_chunk")) {
                try MoveRecord($0).encoded
            },
        ])
}

let sampleKey = Secret(copying: Bytes(1...32))

func sampleStatements() throws -> [Bytes] {
    let pairings = try Pairings(Vectors.hex("home", "record")[0])
    return pairings.contacts.map { Statement($0, of: pairings, listing: .all, answering: nil).fields.encoded }
        + (try Vectors.hex("letter-terms", "offering", "refusing"))
}

private var fileRecords: [FileRecord] {
    [
        .offer(id: 1, size: 2, name: "a.txt"), .accept(download: 3, offset: 1, offer: 1, digest: sampleKey.revealed),
        .start(download: 3, offset: 1), .chunk(download: 3, offset: 1, data: [7]),
        .end(download: 3, digest: sampleKey.revealed),
        .close(download: 3, .done), .withdraw(id: 1, .sourceChanged),
    ]
}

/// The input is the plaintext, without its padding.
private let envelopes = Parser("envelopes", seeds: [[1, 0, 0, 0, 2, 7, 7], [3, 0, 0, 0, 0]]) { input in
    let plaintext = input + Bytes(repeating: 0, count: Envelope.bucket(for: input.count) - input.count)
    func open(_ blob: Bytes) -> Envelope? { Envelope(opening: blob, as: .joiner, queue: [], psk: sampleKey) }
    try require(open(input) == nil, "what is not sealed does not open")
    let entropy = SeededEntropy(1)
    let envelope = try accepted(
        open(SaltedBox.seal(plaintext, key: sampleKey, label: "dyad1 envelope to joiner", entropy: entropy)))
    try require(
        open(envelope.sealed(to: .joiner, queue: [], psk: sampleKey, entropy: entropy)) == envelope,
        "an envelope reads back the same")
}

/// The input is the plaintext of a safe's label. The item's id is made to match.
private let labels = Parser("labels", seeds: [Bytes(1...64) + [2] + "é".bytes]) { input in
    let half = Half(safe: Bytes(1...16), secret: sampleKey)
    let name = Bytes(input.dropFirst(65).prefix(Int(input.dropFirst(64).first ?? 0)))
    let item = SHA256.hash("dyad1 safe item\0".bytes + half.safe + input.prefix(64) + name)
    let sealed = AESGCM.seal(input, key: half.key(.name, item, with: sampleKey))
    let label = try accepted(Label(opening: sealed, of: item, half: half, theirShare: sampleKey))
    try require(label.name.bytes == name && label.name.visible() == label.name, "a label's name stays text")
}

/// The input comes in place of the other end's proof, and then after it.
private let localStreams = Parser("local streams", seeds: [[0, 0, 0, 2, 7, 7, 0, 0, 0, 1, 9, 0, 0]]) { input in
    let (address, entropy) = (LocalAddress(queue: sampleKey.revealed), SeededEntropy(1))
    let listener = LocalStream(address, at: [], isListener: true, entropy: entropy)
    var sender = LocalStream(address, at: [], isListener: false, entropy: entropy)
    for var end in [listener, sender] {
        _ = try? end.receive(input[...])
        try require(!end.isOpen, "nothing opens without a proof")
    }
    let stream = try sender.receive(listener.greeting[...]).reply + input
    func blobs(in pieces: [ArraySlice<UInt8>]) -> [Bytes]? {
        var listener = listener
        return try? pieces.flatMap { try listener.receive($0).blobs }
    }
    let whole = blobs(in: [stream[...]])
    try require(whole == blobs(in: stream.pieces), "cuts change no blob")
    _ = try accepted(whole?.first)
}
