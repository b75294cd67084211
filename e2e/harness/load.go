package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

// Object is a Job or a pod, with its apiVersion and kind.
type Object interface {
	metav1.Object
	runtime.Object
}

// Store writes up to 128 objects straight into etcd, as the API server would have stored them. That
// is many times as fast as creating them, but nothing is defaulted or validated. Watches see each write.
func (c *ControlPlane) Store(ctx context.Context, objects ...Object) error {
	type operation struct {
		Put etcdRequest `json:"requestPut"`
	}
	var puts []operation
	for _, object := range objects {
		object.SetResourceVersion("")
		value, err := runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), object)
		if err != nil {
			return err
		}
		resource, _ := meta.UnsafeGuessKindToResource(object.GetObjectKind().GroupVersionKind())
		key := fmt.Appendf(nil, "/registry/%s/%s/%s", resource.Resource, object.GetNamespace(), object.GetName())
		puts = append(puts, operation{etcdRequest{Key: key, Value: value}})
	}
	transaction, err := json.Marshal(map[string][]operation{"success": puts})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.etcdURL+"/v3/kv/txn", bytes.NewReader(transaction))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd answers %s to a transaction: %s", response.Status, answer)
	}
	return err
}
