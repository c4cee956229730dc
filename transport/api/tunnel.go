package api

import (
	"errors"
	"io"
)

// TunnelStream is either end of Host.Tunnel.
type TunnelStream interface {
	Send(*TunnelData) error
	Recv() (*TunnelData, error)
}

// Splice joins a connection to a stream until either ends. The caller then closes both.
func Splice(conn io.ReadWriter, stream TunnelStream) error {
	ended := make(chan error, 2)
	go func() {
		_, err := io.Copy(tunnelWriter{stream}, conn)
		ended <- err
	}()
	go func() {
		piece, err := stream.Recv()
		for ; err == nil; piece, err = stream.Recv() {
			if _, err = conn.Write(piece.GetData()); err != nil {
				break
			}
		}
		ended <- err
	}()
	if err := <-ended; !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

type tunnelWriter struct{ TunnelStream }

func (w tunnelWriter) Write(p []byte) (int, error) { return len(p), w.Send(&TunnelData{Data: p}) }
