package records

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/ttlgc/ttlgc/cmd/internal/archiveapi"
	"github.com/ttlgc/ttlgc/gc/archive"
)

// logSource reads the logs of a record.
type logSource interface {
	CopyLog(ctx context.Context, out io.Writer, run *archive.Run, c archive.Container) error
}

type directLogs struct {
	logs *archive.Logs // These are of the one record that a command reads. The end of the process closes them.
}

func (d *directRecords) CopyLog(ctx context.Context, out io.Writer, run *archive.Run, c archive.Container) (err error) {
	if d.logs == nil {
		if d.logs, err = d.store.OpenLogs(ctx, run.Scope(), run.ID); err != nil {
			return d.failed(err)
		}
	}
	if d.logs.Record().Revision != run.Revision { // The same file may now hold another attempt.
		return errors.New("its record has just got a new revision; try again")
	}
	return d.logs.Copy(out, c)
}

func (api servedRecords) CopyLog(ctx context.Context, out io.Writer, run *archive.Run, c archive.Container) error {
	request := api.request(run).SubResource("log").Param(archiveapi.PodParameter, c.Pod).Param(archiveapi.ContainerParameter, c.Name).
		Param(archiveapi.PreviousParameter, strconv.FormatBool(c.Previous))
	if c.Attempt != 0 {
		request.Param(archiveapi.AttemptParameter, strconv.Itoa(c.Attempt)).Param(archiveapi.PodUIDParameter, c.PodUID)
	}
	log, err := request.Stream(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	copied, err := io.Copy(out, log)
	if err == nil && copied != c.Log.Bytes { // The API server can end a broken reply as if it were whole.
		err = fmt.Errorf("only %d of its %d bytes came", copied, c.Log.Bytes)
	}
	return err
}
