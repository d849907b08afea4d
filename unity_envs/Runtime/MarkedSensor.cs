using System;
using MLAgentsTransfer.Core;
using Unity.MLAgents.Sensors;

namespace MLAgentsTransfer
{
    /// <summary>An old sensor, under the name that leaves it to the teacher.</summary>
    class MarkedSensor : ISensor, IDisposable
    {
        readonly string m_Name;
        readonly Action m_Update;

        public MarkedSensor(ISensor sensor, Action update)
        {
            Sensor = sensor;
            m_Name = Names.ForTeacher(sensor.GetName());
            m_Update = update;
        }

        public ISensor Sensor { get; }

        public string GetName() => m_Name;
        public ObservationSpec GetObservationSpec() => Sensor.GetObservationSpec();
        public CompressionSpec GetCompressionSpec() => Sensor.GetCompressionSpec();
        public int Write(ObservationWriter writer) => Sensor.Write(writer);
        public byte[] GetCompressedObservation() => Sensor.GetCompressedObservation();
        public void Update() => m_Update?.Invoke();
        public void Reset() => Sensor.Reset();
        public void Dispose() => (Sensor as IDisposable)?.Dispose();
    }
}
