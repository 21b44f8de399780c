import Basics

/// What the old program tells the new one as it starts it.
struct Greeting {
    private enum Tag: UInt64, FieldTag {
        case program = 1
        case input, listeners, elders
    }

    /// The descriptors that the new program finds open. The listeners follow, and then the elders' statistics.
    enum Place: Int32 {
        case control = 3
        case greeting, snapshot, keeper, firstListener
    }

    /// The new program's first argument. A relay from before upgrades refuses it, and so fails at once.
    static let command = "take-over"
    static let sizeLimit = 2 * Limits.fileSize

    let program: String
    /// What a `FILE` of `-` held.
    let input: Bytes?
    /// The relay's own, and that for the metrics if there is one.
    let listenerCount: Int
    let elderCount: Int

    var encoded: Bytes {
        var fields = Fields()
        fields.add(Tag.program, program.systemBytes)
        fields.add(Tag.input, input)
        fields.add(Tag.listeners, number: UInt64(listenerCount))
        fields.add(Tag.elders, number: UInt64(elderCount))
        return fields.encoded
    }
}

extension Greeting {
    init(_ bytes: Bytes) throws(Malformed) {
        let fields = try Fields(bytes)
        program = String(systemBytes: try fields.bytes(Tag.program))
        input = fields[Tag.input]
        listenerCount = Int(clamping: try fields.number(Tag.listeners))
        elderCount = Int(clamping: try fields.number(Tag.elders))
        guard (1...2).contains(listenerCount), elderCount <= Limits.elders else { throw Malformed() }
    }
}

/// The new program's answer, once it has found nothing wrong with its options and files.
struct Readiness {
    private enum Tag: UInt64, FieldTag {
        case oldestVersion = 1
        case newestVersion, residentSize
    }

    /// Of the snapshots that it reads.
    let versions: ClosedRange<UInt64>
    let residentSize: Int

    var encoded: Bytes {
        var fields = Fields()
        fields.add(Tag.oldestVersion, number: versions.lowerBound)
        fields.add(Tag.newestVersion, number: versions.upperBound)
        fields.add(Tag.residentSize, number: UInt64(residentSize))
        return fields.encoded
    }
}

extension Readiness {
    init(_ bytes: Bytes) throws(Malformed) {
        let fields = try Fields(bytes)
        let oldest = try fields.number(Tag.oldestVersion)
        let newest = try fields.number(Tag.newestVersion)
        let size = try fields.number(Tag.residentSize)
        guard oldest <= newest, size < 1 << 50 else { throw Malformed() }
        self.init(versions: oldest...newest, residentSize: Int(size))
    }
}
