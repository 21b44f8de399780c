import Testing
import Wire

@Suite struct WakeVectorTests {
    @Test func bellsAndWakeIDsAreAsFrozen() throws {
        struct Vector: Decodable {
            let relay: String
            let day: Int64
            let to: Side
            let pairKey, staticPrivate, bell, wakeId: Hex
        }
        for vector in try Frozen.list("wake", of: Vector.self, count: 2) {
            let bell = Mailbox.bell(
                key: vector.pairKey.secret, to: vector.to.role, day: vector.day, relay: try RelayAddress(vector.relay))
            #expect(bell.queue == vector.bell.bytes)
            #expect(bell.wakeID(identity: vector.staticPrivate.secret) == vector.wakeId.bytes)
        }
    }
}
