extension String {
    /// Its UTF-8 in Unicode's composed form (NFC).
    package var composed: Bytes {
        var bytes = Bytes()
        _withNFCCodeUnits { bytes.append($0) }
        return bytes
    }
}
