import Basics
import Testing
import Wire

@Test func theLocalNetworksTagAndProofsAreAsFrozen() throws {
    struct Vector: Decodable {
        let key, listenerNonce, senderNonce, place, queue, senderProof, listenerProof: Hex
        let day: Int64
        let to: Side
        let tag: String
        let port: UInt16
    }
    let vector: Vector = try Frozen.load("local")
    let queue = Mailbox.pair(key: vector.key.secret, to: vector.to.role, day: vector.day, relay: .local).queue
    let address = LocalAddress(queue: queue)
    #expect(queue == vector.queue.bytes && address.tag == vector.tag && address.port == vector.port)
    var listener = LocalStream(
        address, at: vector.place.bytes, isListener: true, entropy: Scripted(vector.listenerNonce))
    var sender = LocalStream(address, at: vector.place.bytes, isListener: false, entropy: Scripted(vector.senderNonce))
    let answer = try sender.receive(listener.greeting[...]).reply
    #expect(answer == vector.senderNonce.bytes + vector.senderProof.bytes)
    #expect(try listener.receive(answer[...]).reply == vector.listenerProof.bytes)
}
