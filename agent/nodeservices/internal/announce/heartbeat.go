package announce

import (
	"encoding/binary"
	"slices"
)

// heartbeatType is the EtherType that IEEE 802 sets aside for local protocols. Such a frame needs no port in a host's firewall.
const heartbeatType = 0x88b5

// statementsPerFrame fit the least MTU of IPv6.
const statementsPerFrame = 50

// heartbeatMagic ends in the format's number. Hosts of two releases meet during an upgrade, so a new format must be sent beside this one.
var heartbeatMagic = [4]byte{'S', 'L', 'R', 1}

// sender is a host, by the digests of its cluster's ID and of its node name.
type sender struct{ Cluster, Host uint64 }

// heartbeatHeader is followed by Count statements.
type heartbeatHeader struct {
	Magic  [4]byte
	Sender sender
	Count  uint8
}

func encodeHeartbeats(from sender, statements []statement) (frames []frame) {
	for some := range slices.Chunk(statements, statementsPerFrame) {
		// Values of a fixed size always encode.
		payload, _ := binary.Append(nil, binary.BigEndian, heartbeatHeader{heartbeatMagic, from, uint8(len(some))})
		payload, _ = binary.Append(payload, binary.BigEndian, some)
		frames = append(frames, frame{broadcast, payload})
	}
	return frames
}

// decodeHeartbeat gives no statements for a frame that is not one of ours.
func decodeHeartbeat(payload []byte) (sender, []statement) {
	var header heartbeatHeader
	read, err := binary.Decode(payload, binary.BigEndian, &header)
	if err != nil || header.Magic != heartbeatMagic {
		return sender{}, nil
	}
	statements := make([]statement, header.Count)
	if _, err := binary.Decode(payload[read:], binary.BigEndian, statements); err != nil {
		return sender{}, nil
	}
	return header.Sender, slices.DeleteFunc(statements, func(s statement) bool { return s.Role == Standby || s.Role > yielded })
}
