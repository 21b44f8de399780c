import Basics
import Pair
import Wire

/// The new device's part: it puts objects aside, and takes everything over in one write when the payload has come.
struct Arrival: MoveSide {
    private struct IncomingObject {
        let name: Bytes
        let draft: any ObjectDraft
        var receiver = ChunkReceiver(limit: .max)
    }

    private var object: IncomingObject?
    private var payload = Bytes()
    private var payloadReceiver = ChunkReceiver(limit: Int64(MovePayload.sizeLimit))
    /// The answer to the latest list. The old device waits for no earlier one.
    private var answer: MoveRecord?

    var isDraining: Bool { false }

    /// Nothing to reset here: the old device starts again with a chunk at offset 0, and that clears what has arrived.
    func restart() {}

    mutating func receive(_ record: MoveRecord, in move: MoveTransfer) throws(MoveError) {
        guard move.state.stage == .copying, !isRecalled(move) else { return }
        switch record {
        case .list(let serial, let objects):
            answer = .list(serial: serial, objects: objects.filter { !move.store.has($0) })
        case .object(let name, let chunk): try take(chunk, of: name, in: move)
        case .payload(let chunk): try takePayload(chunk, in: move)
        case .progress: break
        }
    }

    mutating func nextBulkRecord(in move: MoveTransfer) -> MoveRecord? { answer.take() }

    mutating func advance(in move: MoveTransfer) throws(MoveError) {
        if move.state.stage == .copying, isRecalled(move) { try cancel(in: move) }
        if move.state.stage == .taken, move.theirs?.stage == .erased { try move.enter(.erased) }
        if move.state.stage != .copying { self = Self() }
    }

    /// The files go first: once the move is cancelled the vault is in use again, and what it then holds is not the move's.
    mutating func cancel(in move: MoveTransfer) throws(MoveError) {
        // On a full disk, the write below needs the room that a half-received object takes.
        object = nil
        try forMove(move.store.discard(objects: move.state.installing))
        try move.enter(.cancelled) { $0.move?.installing = [] }
    }

    private func isRecalled(_ move: MoveTransfer) -> Bool { [.recalling, .cancelled].contains(move.theirs?.stage) }

    /// A chunk that neither starts an object nor continues the present one is left from before a restart, and is ignored.
    private mutating func take(_ chunk: MoveRecord.Chunk, of name: Bytes, in move: MoveTransfer) throws(MoveError) {
        if chunk.offset == 0 {
            object = nil
            object = IncomingObject(name: name, draft: try forMove(move.store.draft(arriving: name)))
        }
        guard var incoming = object, incoming.name == name else { return }
        do throws(ChunkError) {
            try incoming.receiver.take(
                chunk.data[...], at: Int64(clamping: chunk.offset), writing: incoming.draft.append)
        } catch .storage(let failure) {
            object = nil
            throw .failed(failure)
        } catch {
            return
        }
        move.count(bytes: chunk.data.count)
        object = chunk.isLast ? nil : incoming
        if chunk.isLast { try forMove(incoming.draft.complete()) }
    }

    private mutating func takePayload(_ chunk: MoveRecord.Chunk, in move: MoveTransfer) throws(MoveError) {
        if chunk.offset == 0 { clearPayload() }
        var receiver = payloadReceiver
        do { try receiver.take(chunk.data[...], at: Int64(clamping: chunk.offset)) { payload += $0 } } catch { return }
        payloadReceiver = receiver
        guard chunk.isLast else { return }
        let whole = payload
        clearPayload()
        try takeOver(MovePayload(whole, identity: move.device.pairings.identity), in: move)
    }

    private mutating func clearPayload() {
        payload = []
        payloadReceiver = ChunkReceiver(limit: payloadReceiver.limit)
    }

    private func takeOver(_ payload: MovePayload, in move: MoveTransfer) throws(MoveError) {
        try move.changeState { $0.installing = payload.objects }
        try forMove(move.store.install(objects: payload.objects, items: payload.items))
        try move.enter(.taken) {
            $0.move?.installing = []
            $0.contacts = payload.pairings.contacts
            $0.sendKeys = payload.pairings.sendKeys
            // A setting that was made here wins, since it was made for this machine.
            var settings = payload.pairings.settings
            if $0.settings["proxy"] != nil { settings[Pairings.proxyLoginKey] = nil }
            $0.settings.merge(settings) { own, _ in own }
            $0.relays = Array(($0.relays + payload.pairings.relays).distinct.prefix(Limits.configuredRelays))
        }
    }
}
