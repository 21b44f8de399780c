import Basics
import Pair
import Primitives

/// Everything of a vault but its objects and its identity: contacts, send keys, settings, and the index with the objects' keys.
struct MovePayload {
    /// What it has gained since the first release goes only to a device that lists the capability for it.
    private static let version: UInt64 = 1
    /// Both devices hold it in memory.
    static let sizeLimit = 512 << 20

    var pairings: Pairings
    var items: [Bytes]
    var objects: [Bytes]

    init(_ old: Pairings, for successor: Bytes, items: [Bytes], objects: [Bytes]) {
        self.items = items
        self.objects = objects
        pairings = old
        pairings.contacts = old.contacts.map { $0.moved(from: old.identity.publicKey, to: successor) }
    }

    init(_ bytes: Bytes, identity: X25519) throws(MoveError) {
        do throws(Malformed) {
            let fields = try Fields(bytes)
            items = fields.all(MovePayloadTag.item)
            objects = fields.all(MovePayloadTag.object)
            guard try fields.number(MovePayloadTag.version) == Self.version, objects.allSatisfy({ $0.count == 32 })
            else {
                throw Malformed()
            }
            pairings = try Pairings(portable: fields, identity: identity)
        } catch {
            throw .newerFormat
        }
    }

    var encoded: Bytes {
        var fields = Fields()
        pairings.addPortable(to: &fields, invitations: [])
        fields.add(MovePayloadTag.version, number: Self.version)
        for item in items { fields.add(MovePayloadTag.item, item) }
        for object in objects { fields.add(MovePayloadTag.object, object) }
        return fields.encoded
    }
}

/// These stand beside the fields of `Pairings.addPortable`, so they must differ from those.
private enum MovePayloadTag: UInt64, FieldTag {
    case version = 7
    case item = 8
    case object = 9
}
