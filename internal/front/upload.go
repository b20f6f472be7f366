package front

import (
	"context"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/object"
)

// Limits on an upload's form, besides the size of its file.
const (
	maxFormFields = 16
	maxFormValue  = 1024
	maxFormExtra  = 1 << 20 // bytes that are not the file's
)

var errFileTooLarge = &chat.Error{Status: http.StatusRequestEntityTooLarge, Code: "request_too_large", Param: "file", Message: object.ErrTooLarge.Error() + "; send less"}

// An Upload is a stored file, and the other fields of the form that brought it.
type Upload struct {
	object.Object
	Fields map[string]string
}

// IsForm reports whether the request's body is multipart/form-data.
func (x *Exchange) IsForm() bool { return x.boundary() != "" }

func (x *Exchange) boundary() string {
	kind, params, _ := mime.ParseMediaType(x.Request().Header.Get("Content-Type"))
	if kind != "multipart/form-data" {
		return ""
	}
	return params["boundary"]
}

// ReadUpload streams a form's field "file" into objects. After an error nothing is stored.
func (x *Exchange) ReadUpload(objects *object.Store) (Upload, error) {
	size := x.Request().ContentLength
	switch {
	case !x.IsForm():
		return Upload{}, chat.Invalid("file", "Send the file as multipart/form-data, in the field file.")
	case size > object.MaxFileSize+maxFormExtra:
		return Upload{}, errFileTooLarge
	case size < 0 || size > object.WriteMemory:
		size = object.WriteMemory
	}
	body, err := x.openBody()
	if err == nil {
		err = x.Charge(size)
	}
	if err != nil {
		return Upload{}, err
	}
	upload := Upload{Fields: map[string]string{}}
	form := multipart.NewReader(io.LimitReader(body, object.MaxFileSize+maxFormExtra), x.boundary())
	for err == nil {
		err = x.readPart(form, objects, &upload)
	}
	switch ended := errors.Is(err, io.EOF); {
	case ended && upload.ID != "":
		return upload, nil
	case ended:
		err = chat.Invalid("file", "The form has no field file.")
	case upload.ID != "":
		_ = objects.Delete(context.WithoutCancel(x.Ctx()), upload.Ref)
	}
	return Upload{}, err
}

// readPart takes in the form's next field.
func (x *Exchange) readPart(form *multipart.Reader, objects *object.Store, upload *Upload) error {
	part, err := form.NextRawPart()
	switch {
	case err != nil:
		return asFormFault(err)
	case part.FormName() != "file":
		value, err := io.ReadAll(io.LimitReader(formReader{part}, maxFormValue+1))
		if len(value) > maxFormValue || len(upload.Fields) == maxFormFields {
			return chat.Invalid("", "Besides its file, a form has at most %d fields of %d bytes.", maxFormFields, maxFormValue)
		}
		upload.Fields[part.FormName()] = string(value)
		return err
	case upload.ID != "":
		return chat.Invalid("file", "The form has two files; send one in each request.")
	}
	name, mediaType := strings.ToValidUTF8(part.FileName(), "_"), part.Header.Get("Content-Type")
	if len(name) > maxNameBytes || len(mediaType) > maxNameBytes {
		return chat.Invalid("file", "A file's name and its type have at most %d bytes each.", maxNameBytes)
	}
	stored, err := objects.PutFile(x.Ctx(), x.Key.Name, name, mediaType, formReader{part})
	switch {
	case errors.Is(err, object.ErrTooLarge):
		return errFileTooLarge
	case err == nil:
		upload.Object = stored
	}
	return err
}

// A formReader's errors are the client's fault, and say so.
type formReader struct{ part io.Reader }

func (r formReader) Read(p []byte) (int, error) {
	n, err := r.part.Read(p)
	return n, asFormFault(err)
}

func asFormFault(err error) error {
	if _, explained := errors.AsType[*chat.Error](err); explained || err == nil || err == io.EOF { //nolint:errorlint // only the bare EOF is a proper end
		return err
	}
	return chat.Invalid("file", "The body is not a whole multipart form: %.200v.", err)
}
