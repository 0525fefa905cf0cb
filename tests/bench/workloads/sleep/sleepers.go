package main

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

func main() {
	size, _ := strconv.Atoi(os.Args[1])
	var woken atomic.Int64
	var tasks sync.WaitGroup
	tasks.Add(size)
	for task := 0; task < size; task++ {
		go func() {
			defer tasks.Done()
			time.Sleep(100 * time.Millisecond)
			woken.Add(1)
		}()
	}
	tasks.Wait()
	fmt.Println(woken.Load())
}
